"""Operations on short vectors inside kernels, where a call of BLAS would cost more than they do."""

import numpy as np

from skunsup._core.execution.jit import inner_kernel


@inner_kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for at in range(len(first)):
        total += first[at] * second[at]
    return total


@inner_kernel
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for at in range(len(target)):
        target[at] += factor * source[at]


@inner_kernel
def scale(target: np.ndarray, factor: float) -> None:
    for at in range(len(target)):
        target[at] *= factor
