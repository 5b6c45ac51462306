"""Decision trees that are grown to answer for given test rows, and are never stored.

`data` holds what trees are grown on, `growth` the loop over the `nodes`, `splits` the search for a
node's split, `impurity` what a cut gains, `orders` the rows of a node in the order of each column,
and `draws` the randomness.
"""

from skunsup._numerics.trees.data import Columns, Orders, Pools, Rules, Target
from skunsup._numerics.trees.growth import Grown, grow

__all__ = ["Columns", "Grown", "Orders", "Pools", "Rules", "Target", "grow"]
