"""The value of each evaluation, and when it was made."""

import time
from array import array

import numpy as np


class History:
    """Values come in pieces. Each takes 8 bytes, and each piece another 24."""

    def __init__(self) -> None:
        self._start = time.perf_counter()
        self._values = array("d")
        self._piece_sizes = array("q")
        self._piece_batches = array("q")
        self._piece_ends = array("d")

    def add(self, values: np.ndarray, batch: int) -> None:
        self._values.frombytes(values.tobytes())
        self._piece_sizes.append(len(values))
        self._piece_batches.append(batch)
        self._piece_ends.append(time.perf_counter())

    def values(self) -> np.ndarray:
        return np.array(self._values)

    def batches(self) -> np.ndarray:
        return np.repeat(self._piece_batches, self._piece_sizes)

    def seconds(self) -> np.ndarray:
        """From the start until each value had reached the driver."""
        return np.repeat(np.subtract(self._piece_ends, self._start), self._piece_sizes)
