"""A method that exists only under one setting, and names that setting when it is missing.

scikit-learn's ``available_if`` replaces the reason with a message of its own.
"""

from collections.abc import Callable
from types import MethodType

from sklearn.exceptions import NotFittedError

from skunsup._core.aliases import Estimator


class _OptionalMethod:
    def __init__(self, function: Callable, parameter: str) -> None:
        self._function = function
        self._parameter = parameter

    def __get__(self, estimator: Estimator | None, owner: type) -> Callable:
        if estimator is None:
            return self._function
        if not getattr(estimator, self._parameter):
            # This is an AttributeError too, so `hasattr` says no.
            raise NotFittedError(
                f"{owner.__name__} has {self._function.__name__} only with {self._parameter}=True."
            )
        return MethodType(self._function, estimator)


def only_with(parameter: str) -> Callable[[Callable], _OptionalMethod]:
    """Decorate a method that an estimator has only while its `parameter` is true."""
    return lambda function: _OptionalMethod(function, parameter)
