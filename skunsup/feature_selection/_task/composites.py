"""Estimators made of others."""

from collections.abc import Iterator

from skunsup._core.aliases import Estimator


def is_composite(estimator: Estimator) -> bool:
    return bool(parts_of(estimator))


def parts_of(estimator: Estimator) -> list[Estimator]:
    """The estimators among the parameters, on their own or in lists of (name, estimator, ...)."""
    members = []
    for value in estimator.get_params(deep=False).values():
        members.append(value)
        if isinstance(value, list | tuple):
            members += [item[1] for item in value if isinstance(item, tuple | list) and item[1:]]
    return [member for member in members if is_estimator(member)]


def with_all_parts(estimator: Estimator) -> Iterator[Estimator]:
    """The estimator itself, and its parts at any depth."""
    yield estimator
    for part in parts_of(estimator):
        yield from with_all_parts(part)


def is_estimator(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")
