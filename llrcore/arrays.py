"""The array type of every signature. Images are indexed ``[y, x]``; pixel centres are whole numbers."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
