"""
Filter against wrapper
======================

A filter ranks columns without the model. Scores are on rows that no selector saw.
"""

from matplotlib import pyplot
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from skunsup.decomposition import LinearDiscriminantAnalysis
from skunsup.feature_selection import FilterSelector, ForwardSelector

X, y = load_digits(return_X_y=True)
model, sizes = LinearDiscriminantAnalysis(), [2, 4, 8, 12]
selectors = {name: FilterSelector(name) for name in ["variance", "information_gain", "mrmr"]}

ax = pyplot.subplots()[1]
for name, selector in (selectors | {"forward wrapper": ForwardSelector(model)}).items():
    pipelines = (make_pipeline(selector.set_params(n_features_to_select=k), model) for k in sizes)
    ax.plot(sizes, [cross_val_score(p, X, y, cv=3).mean() for p in pipelines], "o-", label=name)
ax.set(xlabel="Number of columns", ylabel="Held-out accuracy")
ax.legend()
