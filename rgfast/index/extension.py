"""Loads the index's C++ extension."""

from typing import TYPE_CHECKING

from rgfast.utils.extensions import load_extension

if TYPE_CHECKING:
    from rgfast import _index
else:
    _index = load_extension("_index")

__all__ = ["DamagedIndexError", "_index"]

DamagedIndexError = _index.DamagedIndexError
