"""
Selection on a mixed table
==========================

Text and gaps need no preparation: the encoding is part of the estimator.
"""

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skunsup.feature_selection import ForwardSelector
from skunsup.plot import SubsetSizeDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X["bmi"] = np.select([X["bmi"] < 25, X["bmi"] < 30], ["normal", "overweight"], "obese")
X.loc[::7, "bp"] = np.nan

text = make_column_selector(dtype_exclude="number")
encode = make_column_transformer((OneHotEncoder(), text), remainder=SimpleImputer())
selector = ForwardSelector(make_pipeline(encode, LinearRegression()), cv=3).fit(X, y)
print(selector.transform(X).head())
SubsetSizeDisplay.from_estimator(selector)
