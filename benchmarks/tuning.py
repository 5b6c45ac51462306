"""OptimizerSearchCV beside RandomizedSearchCV and Optuna's TPE, at equal numbers of candidates."""

import time

import numpy as np
from harness import load, main, row
from joblib import Parallel, delayed
from scipy.stats import loguniform, randint, uniform
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from skunsup.model_selection import OptimizerSearchCV

N_SEEDS, N_FOLDS = 10, 3
# Data, model, and for each parameter a list, or (kind, low, high).
TASKS = [
    (
        "ionosphere",
        SVC(),
        {
            "C": ("log", 1e-3, 1e3),
            "gamma": ("log", 1e-4, 1e1),
            "kernel": ["rbf", "sigmoid"],
            "coef0": ("linear", -1, 1),
        },
    ),
    (
        "diabetes",
        make_pipeline(StandardScaler(), SVR()),
        {
            "svr__C": ("log", 1e-1, 1e3),
            "svr__gamma": ("log", 1e-4, 1e1),
            "svr__epsilon": ("log", 1e-1, 1e2),
        },
    ),
    (
        "breast_cancer",
        DecisionTreeClassifier(random_state=0),
        {
            "max_depth": ("integer", 1, 20),
            "min_samples_leaf": ("integer", 1, 60),
            "max_features": ("linear", 0.05, 1),
            "ccp_alpha": ("log", 1e-5, 1e-1),
            "criterion": ["gini", "entropy"],
        },
    ),
]


def distribution(spec):
    if isinstance(spec, list):
        return spec
    kind, low, high = spec
    return {
        "log": lambda: loguniform(low, high),
        "linear": lambda: uniform(low, high - low),
        "integer": lambda: randint(low, high + 1),
    }[kind]()


def suggestion(trial, name, spec):
    if isinstance(spec, list):
        return trial.suggest_categorical(name, spec)
    if spec[0] == "integer":
        return trial.suggest_int(name, *spec[1:])
    return trial.suggest_float(name, *spec[1:], log=spec[0] == "log")


def optuna_best(model, specs, data, budget, seed):
    import optuna

    def objective(trial):
        model.set_params(**{name: suggestion(trial, name, spec) for name, spec in specs.items()})
        return cross_val_score(model, *data, cv=N_FOLDS).mean()

    optuna.logging.disable_default_handler()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=budget)
    return study.best_value


def best_score(name, model, specs, data, budget, seed):
    start = time.perf_counter()
    space = {parameter: distribution(spec) for parameter, spec in specs.items()}
    shared = {"cv": N_FOLDS, "refit": False, "random_state": seed}
    if name == "Optuna":
        score = optuna_best(model, specs, data, budget, seed)
    elif name == "random":
        score = RandomizedSearchCV(model, space, n_iter=budget, **shared).fit(*data).best_score_
    else:
        search = OptimizerSearchCV(model, space, max_evaluations=budget, **shared)
        score = search.fit(*data).best_score_
    return score, time.perf_counter() - start


def searches(options):
    """Mean best score over ten seeds, its standard error, and the time of a search"""
    names = ["skunsup", "random", "Optuna"]
    row("task", *names)
    for data_name, model, specs in TASKS:
        if options.only not in data_name or (data := load(data_name, options)) is None:
            continue
        for budget in [60, 200]:
            cells = []
            for name in names:
                run = delayed(best_score)
                runs = Parallel(-1)(
                    run(name, model, specs, data, budget, s) for s in range(N_SEEDS)
                )
                scores, seconds = np.transpose(runs)
                error = scores.std(ddof=1) / N_SEEDS**0.5
                cells.append(f"{scores.mean():.4f} ± {error:.4f}, {seconds.mean():.1f} s")
            row(f"{data_name} {budget}", *cells)


if __name__ == "__main__":
    main(__doc__, searches)
