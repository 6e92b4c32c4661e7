"""Loads the compiled extension modules."""

import importlib
from types import ModuleType


def load_extension(name: str) -> ModuleType:
    """Import `rgfast.<name>`, or raise an ImportError that says how to build it."""
    try:
        return importlib.import_module(f"rgfast.{name}")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"rgfast's compiled module {name} is missing: run `pip install .` in the checkout"
        ) from error
