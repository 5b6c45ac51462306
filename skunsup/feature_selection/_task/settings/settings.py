"""All that ties one estimator to the columns of one table."""

import warnings
from contextlib import suppress

import numpy as np
from sklearn.base import clone

from skunsup._core.aliases import Estimator, Params
from skunsup.feature_selection._task.composites import with_all_parts
from skunsup.feature_selection._task.settings import guess, table
from skunsup.feature_selection._task.settings.flow import Flow
from skunsup.feature_selection._task.settings.kinds import Kind, NothingLeft
from skunsup.feature_selection._task.settings.view import View
from skunsup.feature_selection._task.settings.walk import Walk
from skunsup.feature_selection._task.stages import Stage


class Settings:
    """Finds the parameters of `stage` that refer to the columns of `flow`, and cuts them.

    It refuses at once those that cannot follow a subset, and warns of those that it guesses.
    What it has found travels with it to the workers, whose classes may lack a declaration.

    Attributes
    ----------
    owners : set of type
        The classes that have such parameters.
    found : dict
        The names of those parameters, and a value of each.
    """

    def __init__(self, stage: Stage, flow: Flow) -> None:
        self.found: Params = {}
        self._kinds: dict[type, dict[str, Kind]] = {}
        survey = Walk(self._learn_kind)
        everything = View.of_subset(flow, np.arange(flow.table.shape[1]))
        # The estimator says best what is wrong with an empty list.
        with suppress(NothingLeft):
            survey.cut(stage, everything)
        self.owners = survey.owners

    def are_in(self, estimator: Estimator) -> bool:
        """Whether anything in `estimator`, which is the whole one or a part, may need cutting."""
        return bool(self.owners) and any(
            type(part) in self.owners for part in with_all_parts(estimator)
        )

    def cut(self, stage: Stage, flow: Flow, columns: np.ndarray) -> Stage:
        """A new estimator, and its fit parameters, for the `columns` of `flow`."""
        try:
            cut = Walk(self._known_kind).cut(stage, View.of_subset(flow, columns))
        except NothingLeft:
            name = type(stage.estimator).__name__
            raise ValueError(f"The subset has none of the columns that {name} needs.") from None
        return Stage(clone(cut.estimator), stage.params | cut.params)

    def _known_kind(self, owner: Estimator, name: str, value: object, view: View) -> Kind | None:
        kind = self._kinds_of(owner).get(name)
        return kind if kind is not None and kind.applies_to(value) else None

    def _learn_kind(self, owner: Estimator, name: str, value: object, view: View) -> Kind | None:
        kinds = self._kinds_of(owner)
        if name not in kinds and not table.is_fully_known(owner):
            word = None
            # Steps that fail on all the columns leave nothing to compare the value with.
            with suppress(TypeError, ValueError):
                word = guess.guessed_kind(name, value, view)
            if word is not None:
                warnings.warn(guess.advice(type(owner), name, word), stacklevel=2)
                kinds[name] = table.DECLARABLE[word]
        kind = self._known_kind(owner, name, value, view)
        if kind is not None and kind is not table.UNRELATED:
            self.found[name] = value
        return kind

    def _kinds_of(self, owner: Estimator) -> dict[str, Kind]:
        if type(owner) not in self._kinds:
            self._kinds[type(owner)] = table.declared_kinds(owner)
        return self._kinds[type(owner)]


def has_declared_settings(estimator: Estimator, params: Params) -> bool:
    """Whether a known parameter refers to columns, as far as that shows without the data."""
    declared = table.declared_kinds(estimator)
    given = estimator.get_params(deep=False) | {
        key.rpartition("__")[2]: value for key, value in params.items()
    }
    return any(
        name in declared and declared[name].applies_to(value) for name, value in given.items()
    )
