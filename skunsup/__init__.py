"""Fast wrapper feature selection and randomized optimization for scikit-learn."""

import importlib
from types import ModuleType

__version__ = "0.1.0"

__all__ = ["feature_selection", "model_selection", "optimize"]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
