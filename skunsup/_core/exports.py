"""Pickles name a public class by its package, so that they survive a private module's move.

A class keeps its true ``__module__``, through which `inspect` finds its source. Its instances
are pickled by a reducer that puts the public name in the place of the class. A class that is
pickled bare has no such hook, so fitted state must hold instances and never classes.
"""

import copyreg
import sys
from types import FunctionType

from skunsup import _new_instance

# From this protocol on, an object's default recipe is ``cls.__new__(cls, *arguments)``.
_PROTOCOL = 2
_PACKAGES: dict[type | FunctionType, str] = {}


def publish(package: str) -> None:
    """Make `package` the name under which the members of its ``__all__`` are pickled."""
    module = sys.modules[package]
    for name in module.__all__:
        member = getattr(module, name)
        if isinstance(member, type):
            _PACKAGES[member] = package
            # It serves this exact class, so a user's subclass is pickled under its own name.
            copyreg.pickle(member, _reduce)
        elif callable(member):
            # A function's source is found through its code, whatever its module is said to be.
            member.__module__ = package


def public_module(member: type | FunctionType) -> str:
    """The package that publishes a class or function, or else the module that defines it."""
    return _PACKAGES.get(member, member.__module__)


def _reduce(instance: object) -> str | tuple:
    """The instance's own recipe for pickling and copying, with its class named in text."""
    recipe = instance.__reduce_ex__(_PROTOCOL)
    if isinstance(recipe, str) or recipe[0] is not copyreg.__newobj__:  # type: ignore[attr-defined]
        # The class has a recipe of its own, as exceptions do.
        return recipe
    _, (cls, *arguments), *contents = recipe
    return _new_instance, (public_module(cls), cls.__name__, *arguments), *contents
