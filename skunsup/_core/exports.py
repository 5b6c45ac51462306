"""Public names live under their package, so that pickles survive a private module's move."""

import sys


def publish(package: str) -> None:
    """Make `package` the home of every name in its ``__all__``."""
    module = sys.modules[package]
    for name in module.__all__:
        member = getattr(module, name)
        if callable(member):
            member.__module__ = package
