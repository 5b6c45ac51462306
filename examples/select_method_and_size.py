"""
Which method, and how many columns
==================================

Five of these 200 columns decide the class, in clusters that no line separates. Each curve is the
held-out score of nearest neighbours on the columns that one method puts first.
"""

from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

from skunsup.feature_selection import AutoSelector
from skunsup.plot import SelectionPathDisplay

X, y = make_classification(
    600, 200, n_informative=5, n_redundant=0, n_clusters_per_class=4, class_sep=1.5, random_state=0
)
selector = AutoSelector(KNeighborsClassifier(), random_state=0).fit(X, y)
print(selector)
SelectionPathDisplay.from_estimator(selector)
