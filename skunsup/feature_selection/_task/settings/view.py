"""A subset, as one part of an estimator sees it."""

import re
from collections.abc import Callable, Hashable
from functools import cached_property, partial

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.settings.flow import Branch, Flow, Listed

# What scikit-learn and feature-engine call the columns of an array.
_DEFAULT_NAME = re.compile(r"x(\d+)")


class View:
    """The columns that a part gets from the `whole` table, and its `own` from the subset.

    The user's settings speak of the former, and are rewritten to speak of the latter.
    `entrance` is the view of the whole estimator, and `path` tells the part from all others.
    """

    def __init__(
        self, whole: Flow, own: Flow, entrance: "View | None" = None, path: str = ""
    ) -> None:
        self.whole = whole
        self.own = own
        self.path = path
        self._entrance = entrance
        # Names that a parameter gives to the columns of an array, and their positions.
        self.given_names: dict[Hashable, int] = {}

    @classmethod
    def of_subset(cls, whole: Flow, columns: np.ndarray) -> "View":
        return cls(whole, Branch(whole, lambda: columns))

    @property
    def width(self) -> int:
        """The number of columns that come from the whole table."""
        return len(self.whole.labels)

    @cached_property
    def origins(self) -> np.ndarray:
        """For each own column, its position among the whole ones, or -1."""
        position_of = self.whole.position_of_label
        return np.array([position_of.get(label, -1) for label in self.own.labels], dtype=int)

    @cached_property
    def places(self) -> np.ndarray:
        """For each whole column, its position among the own ones, or -1."""
        places = np.full(self.width, -1)
        is_known = self.origins >= 0
        places[self.origins[is_known]] = np.flatnonzero(is_known)
        return places

    @property
    def kept(self) -> np.ndarray:
        """The `origins`, for a setting that must say something of every own column."""
        if (self.origins < 0).any():
            raise ValueError(
                "an earlier step makes columns of the subset that it does not make of the whole "
                "table, and there is no value for those"
            )
        return self.origins

    def moved(self, column: Hashable) -> Hashable | None:
        """A column's name or position in the subset; None if it is not there."""
        if not isinstance(column, int | np.integer):
            return self.renamed(column)
        if not -self.width <= column < self.width:
            raise ValueError(f"it names the column {column}, and there are only {self.width}")
        place = int(self.places[column])
        return place if place >= 0 else None

    def renamed(self, name: Hashable) -> Hashable | None:
        """A name that no column ever had is left as it is, for the estimator to refuse."""
        if name in self.given_names:
            return name if self.places[self.given_names[name]] >= 0 else None
        # The names of X are settled without fitting the steps on the way. A ColumnTransformer
        # puts the name of its branch in front of them.
        entrance = self._entrance or self
        for name_in_X in (name, str(name).partition("__")[2]):
            if name_in_X in entrance.whole.position_of_name:
                return name if name_in_X in entrance.own.position_of_name else None
        if name in self.whole.position_of_name:
            place = self.places[self.whole.position_of_name[name]]
            return (self.own.names or self.own.labels)[place] if place >= 0 else None
        if default := _DEFAULT_NAME.fullmatch(str(name)):
            position = self.moved(int(default[1]))
            return None if position is None else f"x{position}"
        return name

    def of_part(self, name: str) -> "View":
        """The same columns, as the part called `name` gets them."""
        return self._onward(self.whole, self.own, f"{self.path}/{name}")

    def behind(self, whole_step: Estimator, own_step: Estimator | None, name: str) -> "View":
        """Behind a step, as the user wrote it and as it is cut; None if the subset skips it."""
        path = f"{self.path}/{name}"
        whole = self.whole.behind(whole_step, path)
        own = self.own if own_step is None else self.own.behind(own_step, path, whole)
        return self._onward(whole, own, self.path)

    def branch(self, whole_listed: Listed, own_listed: Listed) -> "View":
        """The columns of one list, as the user wrote it and as it is cut."""
        return self._branch(
            partial(self.whole.positions, whole_listed), partial(self.own.positions, own_listed)
        )

    def remainder(self, whole_lists: list[Listed], own_lists: list[Listed]) -> "View":
        """The columns that are in none of the lists."""
        return self._branch(
            partial(_unlisted, self.whole, whole_lists), partial(_unlisted, self.own, own_lists)
        )

    def _branch(
        self, find_whole: Callable[[], np.ndarray], find_own: Callable[[], np.ndarray]
    ) -> "View":
        return self._onward(Branch(self.whole, find_whole), Branch(self.own, find_own), self.path)

    def _onward(self, whole: Flow, own: Flow, path: str) -> "View":
        return View(whole, own, self._entrance or self, path)


def _unlisted(flow: Flow, lists: list[Listed]) -> np.ndarray:
    is_unlisted = np.ones(len(flow.labels), dtype=bool)
    for listed in lists:
        is_unlisted[flow.positions(listed)] = False
    return np.flatnonzero(is_unlisted)
