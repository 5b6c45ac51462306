"""
From a mixed frame, through a booster, to predictions
=====================================================

The booster is set up once, for the whole table. Its constraints and its validation set follow each
subset, and the selector hands back a model that predicts.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from xgboost import XGBRegressor

from skunsup.feature_selection import ForwardSelector
from skunsup.plot import SubsetSizeDisplay

# %%
# Made-up flats, whose rent depends on the area, the district and the age.
rng = np.random.default_rng(0)
n_flats = 1500
flats = pd.DataFrame(
    {
        "agent": pd.Categorical(rng.choice(list("ABCDE"), n_flats)),
        "area": rng.uniform(20, 140, n_flats),
        "photos": rng.poisson(8, n_flats),
        "district": pd.Categorical(rng.choice(["centre", "harbour", "suburb"], n_flats)),
        "age": rng.uniform(0, 100, n_flats),
        "listed_on": rng.integers(7, size=n_flats),
    }
)
per_square_metre = np.array([18, 14, 10])[flats["district"].cat.codes]
rent = flats["area"] * per_square_metre - 4 * flats["age"] + rng.normal(400, 60, n_flats)
flats.loc[::9, "age"] = np.nan

X, X_new, y, y_new = train_test_split(flats, rent, test_size=300, random_state=0)
X, X_stop, y, y_stop = train_test_split(X, y, test_size=200, random_state=0)

# %%
# Select, with early stopping in every fit.
booster = XGBRegressor(
    max_depth=3,
    enable_categorical=True,
    early_stopping_rounds=5,
    monotone_constraints={"area": 1, "age": -1},
)
selector = ForwardSelector(booster, cv=3, refit=True, random_state=0)
selector.fit(X, y, eval_set=[(X_stop, y_stop)], verbose=False)

# %%
SubsetSizeDisplay.from_estimator(selector)

# %%
# The selector takes rows with all the columns. Its ``estimator_`` is a plain booster that takes
# the chosen ones.
print(f"R² on new rows: {selector.score(X_new, y_new):.3f}")
chosen = selector.get_feature_names_out()
print(X_new[chosen].assign(rent=y_new, predicted=selector.estimator_.predict(X_new[chosen])).head())
