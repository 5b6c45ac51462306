"""Wrappers, filters and tests of relevance, with tools to judge what they chose."""

from skunsup._core.exports import publish
from skunsup.feature_selection import scoring as scoring
from skunsup.feature_selection._auto.selector import AutoSelector
from skunsup.feature_selection._evaluation.nested import SelectionReport, evaluate_selection
from skunsup.feature_selection._evaluation.stability import StabilitySelector
from skunsup.feature_selection._filter.selector import FilterSelector
from skunsup.feature_selection._relevance.selector import RelevanceSelector
from skunsup.feature_selection._wrapper.presets import (
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
    MIMICSelector,
)
from skunsup.feature_selection._wrapper.selector import WrapperSelector
from skunsup.feature_selection._wrapper.sequential import SequentialFeatureSelector

__all__ = [
    "AutoSelector",
    "BackwardSelector",
    "FilterSelector",
    "ForwardSelector",
    "GeneticSelector",
    "MIMICSelector",
    "RelevanceSelector",
    "SelectionReport",
    "SequentialFeatureSelector",
    "StabilitySelector",
    "WrapperSelector",
    "evaluate_selection",
]

publish(__name__)
