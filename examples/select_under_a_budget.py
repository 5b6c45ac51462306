"""
Selection under a budget
========================

Each measurement of a patient has a price, and four of the blood values come as one panel. The
prices here are made up. What is the best prediction that 25 buys, and what would more buy?
"""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from skunsup.feature_selection import WrapperSelector
from skunsup.plot import CostFrontDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True)
selector = WrapperSelector(
    LinearRegression(),
    "exhaustive",
    feature_groups={"lipids": ["s1", "s2", "s3", "s4"]},
    feature_costs={"age": 0, "sex": 0, "bmi": 2, "bp": 3, "lipids": 30, "s5": 15, "s6": 10},
    max_cost=25,
).fit(X, y)
for cost, best in selector.best_by_cost_.items():
    print(f"{cost:4.0f}  {best['mean_test_score']:.3f}  {', '.join(best['feature_names'])}")
CostFrontDisplay.from_estimator(selector)

# %%
# The choice is the cheapest subset within one standard error of the best that can be afforded. The
# last point is all the columns. Another budget needs no new search:
print(selector.get_feature_names_out(), selector.with_cost(5).get_feature_names_out())
