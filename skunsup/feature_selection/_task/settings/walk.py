"""Cutting an estimator and its fit parameters to a subset, at any depth."""

from collections.abc import Callable, Mapping

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from skunsup._core.aliases import Estimator, Params, Setting
from skunsup.feature_selection._task.composites import is_estimator
from skunsup.feature_selection._task.routing import is_routing_on
from skunsup.feature_selection._task.settings import kinds, repairs
from skunsup.feature_selection._task.settings.flow import Listed
from skunsup.feature_selection._task.settings.kinds import Kind, NothingLeft
from skunsup.feature_selection._task.settings.table import COLUMN_NAMES, TABLES, UNRELATED
from skunsup.feature_selection._task.settings.view import View
from skunsup.feature_selection._task.stages import Stage

_SKIPPED = "passthrough"
# The parameters in which scikit-learn's searches and OptimizerSearchCV keep their candidates.
_GRIDS = ("param_grid", "param_distributions", "param_space")

# Takes an estimator, the name and value of one of its parameters, and its view.
KindFinder = Callable[[Estimator, str, object, View], Kind | None]


class Walk:
    """Each method gives a `Stage` that holds only the fit parameters that it has cut.

    An estimator with nothing to cut is given back itself, and not a copy.

    Attributes
    ----------
    owners : set of type
        The classes in which anything has been found to depend on the subset.
    """

    def __init__(self, find_kind: KindFinder) -> None:
        self.owners: set[type] = set()
        self._find_kind = find_kind

    def cut(self, stage: Stage, view: View) -> Stage:
        """Raises NothingLeft if the estimator has no column left to work on."""
        if isinstance(stage.estimator, Pipeline):
            return self._pipeline(stage, view)
        if isinstance(stage.estimator, ColumnTransformer):
            return self._column_transformer(stage, view)
        if isinstance(stage.estimator, FeatureUnion):
            return self._union(stage, view)
        return self._any_estimator(stage, view)

    def _pipeline(self, stage: Stage, view: View) -> Stage:
        pipeline, params = stage
        # The steps transform these, so they come with the columns that the Pipeline gets.
        raw = params.keys() & set(getattr(pipeline, "transform_input", None) or [])
        cut_params = {key: self._value(pipeline, key, params[key], TABLES, view) for key in raw}
        others = {key: value for key, value in params.items() if key not in raw}
        steps = []
        for name, step in pipeline.steps:
            cut = self._step(name, step, others, view)
            steps.append((name, cut.estimator))
            cut_params |= cut.params
            # A sampler changes only the rows.
            if is_estimator(step) and not hasattr(step, "fit_resample"):
                view = view.behind(step, None if cut.estimator is _SKIPPED else cut.estimator, name)
        return Stage(_with(pipeline, steps=steps), cut_params)

    def _union(self, stage: Stage, view: View) -> Stage:
        cut_params: Params = {}
        members = []
        for name, member in stage.estimator.transformer_list:
            cut = self._step(name, member, stage.params, view)
            members.append((name, cut.estimator))
            cut_params |= cut.params
        return Stage(_with(stage.estimator, transformer_list=members), cut_params)

    def _column_transformer(self, stage: Stage, view: View) -> Stage:
        splitter, params = stage
        cut_params: Params = {}
        branches = []
        for name, step, listed in splitter.transformers:
            own_listed = self._value(splitter, name, listed, Kind(_branch_columns), view)
            # A single column is there or not, and its step needs no cutting either way.
            is_single = isinstance(listed, str | int | np.integer)
            if not (is_single or kinds.is_empty(own_listed)):
                step, own_params = self._step(name, step, params, view.branch(listed, own_listed))
                cut_params |= own_params
            branches.append((name, step, own_listed))
        lists = ([listed for _, _, listed in each] for each in (splitter.transformers, branches))
        rest = self._step("remainder", splitter.remainder, params, view.remainder(*lists))
        cut = _with(splitter, transformers=branches, remainder=rest.estimator)
        return Stage(cut, cut_params | rest.params)

    def _step(self, name: str, step: Estimator | str | None, params: Params, view: View) -> Stage:
        """A named member of a composite, which is skipped if it has no column left."""
        if not is_estimator(step):
            return Stage(step, {})
        prefix = "" if is_routing_on() else f"{name}__"
        own = {key[len(prefix) :]: value for key, value in params.items() if key.startswith(prefix)}
        try:
            cut = self.cut(Stage(step, own), view.of_part(name))
        except NothingLeft:
            return Stage(_SKIPPED, {})
        return Stage(cut.estimator, {prefix + key: value for key, value in cut.params.items()})

    def _any_estimator(self, stage: Stage, view: View) -> Stage:
        whole = stage.estimator
        settings = whole.get_params(deep=False)
        holders = {name: value for name, value in settings.items() if _holds_estimators(value)}
        plain = {name: settings[name] for name in settings if name not in (*holders, *_GRIDS)}
        if holders:
            cut = self._with_cut(whole, plain, view)
            parts_view = repairs.view_of_parts(whole, cut, view)
            parts, handed_on = self._held(stage, holders, parts_view)
            cut = _with(cut, **parts)
            cut_params = self._fit_params(stage, view, besides=handed_on) | handed_on
        else:
            # These come first, since one of them may give the names that the settings use.
            cut_params = self._fit_params(stage, view)
            cut = self._with_cut(whole, plain, view)
        repair = repairs.repair_for(whole)
        if repair is None:
            return Stage(cut, cut_params)
        self.owners.add(type(whole))
        return Stage(repair(whole, cut, view), cut_params)

    def _with_cut(self, owner: Estimator, settings: Params, view: View) -> Estimator:
        cut = {name: self._parameter(owner, name, value, view) for name, value in settings.items()}
        return _with(owner, **cut)

    def _held(self, stage: Stage, holders: Params, view: View) -> tuple[Params, Params]:
        """A meta-estimator's parts and grids, and the fit parameters that it hands on to them."""
        meta, params = stage
        parts: Params = {}
        handed_on: Params = {}
        for name, value in holders.items():
            if self._find_kind(meta, name, value, view) is not UNRELATED:
                parts[name], own_params = self._parts(name, value, params, view)
                handed_on |= own_params
        if repairs.is_stack_with_passthrough(meta):
            behind = repairs.view_behind_stack(meta, _with(meta, **parts), view)
            parts["final_estimator"] = self.cut(Stage(meta.final_estimator, {}), behind).estimator
        if "estimator" in parts:
            settings = meta.get_params(deep=False)
            for name in settings.keys() & _GRIDS:
                parts[name] = self._grid(meta, parts["estimator"], settings[name], view)
        return parts, handed_on

    def _parts(self, name: str, value: Estimator | list, params: Params, view: View) -> Stage:
        """One estimator, or a list of them, with or without names."""
        if is_estimator(value):
            return self.cut(Stage(value, params), view.of_part(name))
        if not isinstance(value, list | tuple):
            return Stage(value, {})
        cut = [self._parts(f"{name}{at}", member, params, view) for at, member in enumerate(value)]
        cut_params = {key: own for member in cut for key, own in member.params.items()}
        return Stage(type(value)(member.estimator for member in cut), cut_params)

    def _grid(self, search: Estimator, cut: Estimator, grid: Setting, view: View) -> Setting:
        """A search's candidates, each cut as it would be in its place in the estimator."""
        if isinstance(grid, list):
            return [self._grid(search, cut, each, view) for each in grid]
        if not isinstance(grid, Mapping):
            return grid
        cut_grid = {}
        for key, candidates in grid.items():
            step = key.rpartition("__")[0]
            if step and cut.get_params().get(step) is _SKIPPED:
                continue
            cut_grid[key] = candidates
            if isinstance(candidates, list | tuple):
                views = (view.of_part(f"{key}={at}") for at in range(len(candidates)))
                cut_grid[key] = type(candidates)(
                    self._candidate(search, key, candidate, own_view)
                    for candidate, own_view in zip(candidates, views, strict=True)
                )
        return cut_grid

    def _candidate(self, search: Estimator, key: str, candidate: Setting, view: View) -> Setting:
        if candidate is None or isinstance(candidate, int | float):
            return candidate
        try:
            configured = clone(search.estimator).set_params(**{key: candidate})
        except (AttributeError, ValueError):
            # The key is of a step that another key puts in, or is for the search to refuse.
            return candidate
        cut = self.cut(Stage(configured, {}), view).estimator
        if cut is configured:
            return candidate
        self.owners.add(type(search))
        return cut.get_params().get(key, candidate)

    def _fit_params(self, stage: Stage, view: View, besides: Params | None = None) -> Params:
        """Those that the estimator itself takes."""
        owner, params = stage
        name_of = {
            key: name
            for key, name in _parameter_names(owner, params, is_outermost=not view.path).items()
            if key not in (besides or {})
        }
        for key, name in name_of.items():
            if self._find_kind(owner, name, params[key], view) is COLUMN_NAMES:
                view.given_names = {
                    given: at for at, given in enumerate(np.asarray(params[key]).tolist())
                }
        cut = {
            key: self._parameter(owner, name, params[key], view) for key, name in name_of.items()
        }
        return {key: value for key, value in cut.items() if value is not params[key]}

    def _parameter(self, owner: Estimator, name: str, value: Setting, view: View) -> Setting:
        kind = self._find_kind(owner, name, value, view)
        if kind is None or kind is UNRELATED:
            return value
        return self._value(owner, name, value, kind, view)

    def _value(
        self, owner: Estimator, name: str, value: Setting, kind: Kind, view: View
    ) -> Setting:
        self.owners.add(type(owner))
        try:
            return kind.cut(value, view)
        except (IndexError, KeyError, ValueError) as error:
            raise ValueError(
                f"{name!r} of {type(owner).__name__} cannot follow a subset of the columns: {error}"
            ) from error


def _branch_columns(listed: Listed, view: View) -> Listed:
    if isinstance(listed, make_column_selector):
        # It gives names, and those that are integers would be read as positions.
        if all(isinstance(name, str) for name in view.own.names or []):
            return listed
        return [view.own.position_of_name[name] for name in listed(view.own.table)]
    remaining = kinds.columns(listed, view)
    return [] if kinds.is_empty(remaining) else remaining


def _parameter_names(owner: Estimator, params: Params, is_outermost: bool) -> dict[str, str]:
    """For each key that reaches the owner's own `fit`, the name under which it arrives."""
    # Routing has already replaced the aliases of the outermost estimator.
    if is_outermost or not (params and is_routing_on()):
        return {key: key for key in params if "__" not in key}
    requests = getattr(getattr(get_routing_for_object(owner), "fit", None), "requests", {})
    keys = {name if alias is True else alias: name for name, alias in requests.items()}
    return {key: keys[key] for key in params if key in keys}


def _holds_estimators(value: Setting) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_estimators, value))
    return is_estimator(value)


def _with(estimator: Estimator, /, **settings: Setting) -> Estimator:
    """The estimator itself if it has these settings, and else a copy that has."""
    current = estimator.get_params(deep=False)
    changes = {
        name: value for name, value in settings.items() if not _is_same(value, current[name])
    }
    return clone(estimator).set_params(**changes) if changes else estimator


def _is_same(cut: Setting, original: Setting) -> bool:
    if cut is original:
        return True
    if type(cut) is not type(original):
        return False
    if isinstance(cut, dict) and isinstance(original, dict):
        return _is_same(list(cut.items()), list(original.items()))
    if isinstance(cut, list | tuple) and isinstance(original, list | tuple):
        return len(cut) == len(original) and all(map(_is_same, cut, original))
    return isinstance(cut, str | int) and cut == original
