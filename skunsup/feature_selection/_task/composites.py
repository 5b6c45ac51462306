"""Estimators made of others."""

from typing import Any


def is_composite(estimator: Any) -> bool:
    return bool(parts_of(estimator))


def parts_of(estimator: Any) -> list:
    """The estimators among the parameters, on their own or in lists of (name, estimator, ...)."""
    parts = []
    for value in estimator.get_params(deep=False).values():
        named = value if isinstance(value, list | tuple) else []
        members = [
            value,
            *(item[1] for item in named if isinstance(item, tuple | list) and item[1:]),
        ]
        parts += [m for m in members if hasattr(m, "fit") and hasattr(m, "get_params")]
    return parts
