"""The functions that optimize any objective."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult
from sklearn.exceptions import ConvergenceWarning

from skunsup._core.execution.stopping import deadline_after
from skunsup._core.params import Seed, check_choice, check_jobs, check_number
from skunsup.optimize._driver import CUT_SHORT, Driver, check_limits, evaluation_limit
from skunsup.optimize._names import as_optimizer
from skunsup.optimize._objective import Objective
from skunsup.optimize._optimizer import Optimizer
from skunsup.optimize._space import Space


def maximize(
    objective: Callable,
    space: Space,
    optimizer: str | Optimizer = "genetic",
    *,
    max_evaluations: int | None = None,
    max_time: float | None = None,
    target: float | None = None,
    initial_points: ArrayLike | None = None,
    vectorized: bool = False,
    n_jobs: int | None = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> OptimizeResult:
    """Search `space` for the point where `objective` is highest.

    Parameters
    ----------
    objective : callable
        Takes a point, an array of shape (n,), and returns a number. NaN ranks last. Values
        are cached, so a point is evaluated once.
    space : Space
        Where to search.
    optimizer : str or Optimizer, default="genetic"
        An instance, or one of "forward", "backward", "exhaustive", "hill_climbing",
        "annealing", "tabu", "genetic", "mimic" and "newton".
    max_evaluations : int, optional
        Most points to evaluate. With neither this nor `max_time`, a stochastic search gets
        200 for each position of a point, within 2,000 to 20,000, and at least 5 for each.
    max_time : float, optional
        Seconds after which no further evaluation starts.
    target : float, optional
        Stop on reaching this value.
    initial_points : array-like of shape (n_points, n) or (n,), optional
        Known points to start from. They are evaluated first.
    vectorized : bool, default=False
        Whether `objective` takes an array of shape (n_points, n) and returns n_points values.
    n_jobs : int, optional
        Number of joblib workers that share each batch. The result does not depend on it.
    callback : callable, optional
        Called after each batch with the result so far, less its history. Returning True
        stops the search.
    random_state : int, Generator or RandomState, optional
        Source of randomness.
    verbose : int, default=0
        1 shows a progress bar.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` and ``fun``, the best point and its value; ``nfev``, the number of points
        evaluated; ``nit``, the number of batches; ``history``, the best value after each
        evaluation; ``message``, why the search ended; and what the optimizer reports, such
        as MIMIC's ``model``.

    Notes
    -----
    An exception from the objective, or Ctrl-C, is raised again with the result so far as
    its attribute ``result``.

    Examples
    --------
    >>> from skunsup.optimize import Integers, maximize
    >>> result = maximize(lambda x: x[0] - x[1] + x[2], Integers(3, 10), random_state=0)
    >>> result.x, result.fun
    (array([9, 0, 9]), 18.0)
    """
    return _optimize(+1, **locals())


def minimize(
    objective: Callable,
    space: Space,
    optimizer: str | Optimizer = "genetic",
    *,
    max_evaluations: int | None = None,
    max_time: float | None = None,
    target: float | None = None,
    initial_points: ArrayLike | None = None,
    vectorized: bool = False,
    n_jobs: int | None = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    random_state: Seed = None,
    verbose: int = 0,
) -> OptimizeResult:
    """Search `space` for the point where `objective` is lowest.

    The parameters and the result are those of `maximize`, with lower being better.

    Examples
    --------
    >>> from skunsup.optimize import Permutations, minimize
    >>> disorder = lambda x: abs(x - [0, 1, 2, 3, 4]).sum()
    >>> minimize(disorder, Permutations(5), "annealing", target=0, random_state=0).x
    array([0, 1, 2, 3, 4])
    """
    return _optimize(-1, **locals())


def _optimize(
    sign: int,
    objective: Callable,
    space: Space,
    optimizer: str | Optimizer,
    max_evaluations: int | None,
    max_time: float | None,
    target: float | None,
    initial_points: ArrayLike | None,
    vectorized: bool,
    n_jobs: int | None,
    callback: Callable[[OptimizeResult], Any] | None,
    random_state: Seed,
    verbose: int,
) -> OptimizeResult:
    if not callable(objective):
        raise TypeError(f"objective must be callable; got {objective!r}.")
    check_limits(max_evaluations, max_time, verbose)
    check_number("target", target, or_else=[None])
    check_choice("vectorized", vectorized, [False, True])
    check_jobs(n_jobs)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable or None; got {callback!r}.")
    run = as_optimizer(optimizer).start(
        space, random_state, max_evaluations=max_evaluations, initial_points=initial_points
    )

    def progress(**more: Any) -> OptimizeResult:
        x = None if driver.best_point is None else driver.best_point.copy()
        counts = {"nfev": driver.n_evaluations, "nit": driver.n_batches}
        return OptimizeResult(x=x, fun=sign * driver.best_value, **counts, **more, **run.report)

    signed_target = math.nan if target is None else sign * target
    driver: Driver = Driver(
        Objective(objective, sign, vectorized, n_jobs, signed_target, deadline_after(max_time)),
        space,
        max_time=max_time,
        target=signed_target,
        callback=None if callback is None else lambda: callback(progress()),
        describe=(lambda: f"best {sign * driver.best_value:.6g}") if verbose else None,
    )
    try:
        with driver:
            driver.drive(run, evaluation_limit(run, max_evaluations, max_time))
    except (Exception, KeyboardInterrupt) as error:
        if driver.best_point is not None:
            result = progress(
                history=sign * np.fmax.accumulate(driver.history.values()), message="Interrupted."
            )
            error.result = result  # type: ignore[union-attr]
            error.add_note(f"This exception's `result` holds the best point so far ({result.fun}).")
        raise
    if driver.best_point is None:
        raise ValueError(f"The objective gave NaN at all {driver.n_evaluations} points tried.")
    if driver.was_cut_short:
        warnings.warn(CUT_SHORT, ConvergenceWarning, stacklevel=3)
    return progress(
        history=sign * np.fmax.accumulate(driver.history.values()), message=driver.message
    )
