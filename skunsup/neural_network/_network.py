"""A stack of dense layers whose parameters are one vector, and Adam's update of it."""

import itertools
from collections.abc import Callable

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.stopping import end_piece

_DECAYS = 0.9, 0.999
# This bounds the memory of the hidden layers' outputs.
_ROWS_PER_BLOCK = 2048


def _logistic(values: np.ndarray) -> np.ndarray:
    return np.multiply(np.tanh(values / 2) + 1, 0.5, out=values)


# Each activation, which works in place, and its slope as a function of its output.
ACTIVATIONS: dict[str, tuple[Callable, Callable]] = {
    "identity": (lambda values: values, lambda outputs: 1),
    "relu": (lambda values: np.maximum(values, 0, out=values), lambda outputs: outputs > 0),
    "tanh": (lambda values: np.tanh(values, out=values), lambda outputs: 1 - outputs**2),
    "logistic": (_logistic, lambda outputs: outputs * (1 - outputs)),
}


class Network:
    """`sizes` runs from the input through the code to the output; those last two are linear."""

    def __init__(self, sizes: list[int], activation: str, parameters: np.ndarray) -> None:
        self.parameters, self.gradient = parameters, np.empty_like(parameters)
        self.layers, self._slopes = _layers(sizes, parameters), _layers(sizes, self.gradient)
        half = [ACTIVATIONS[activation]] * (len(self.layers) // 2 - 1) + [ACTIVATIONS["identity"]]
        self._activations = half * 2

    def forward(self, values: np.ndarray, start: int = 0, stop: int | None = None) -> list:
        """The input, and the output of each layer from `start` to `stop`."""
        outputs = [values]
        for layer, (activate, _) in zip(
            self.layers[start:stop], self._activations[start:stop], strict=True
        ):
            values = outputs[-1] @ layer[:-1]
            values += layer[-1]
            outputs.append(activate(values))
        return outputs

    def outputs(self, values: np.ndarray, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The last of `forward`, for any number of rows."""
        parts = []
        for rows in slices(len(values), _ROWS_PER_BLOCK):
            end_piece()
            parts.append(self.forward(values[rows], start, stop)[-1])
        return np.vstack(parts)

    def backpropagate(self, inputs: np.ndarray, targets: np.ndarray) -> float:
        """Give the mean squared error, and leave its slopes in `gradient`."""
        *outputs, errors = self.forward(inputs)
        loss = _to_error_slopes(errors.ravel(), targets.ravel(), errors.dtype.type(2 / errors.size))
        ones = np.ones(len(errors), errors.dtype)
        for at in reversed(range(len(self.layers))):
            np.matmul(outputs[at].T, errors, out=self._slopes[at][:-1])
            np.matmul(ones, errors, out=self._slopes[at][-1])
            if at:
                errors = errors @ self.layers[at][:-1].T
                errors *= self._activations[at - 1][1](outputs[at])
        return loss / targets.size

    def adam_step(self, moments: np.ndarray, step: int, rate: float, decay: float) -> None:
        """Kingma and Ba's update, with the weights' decay kept apart (Loshchilov and Hutter)."""
        size = rate * np.sqrt(1 - _DECAYS[1] ** step) / (1 - _DECAYS[0] ** step)
        _adam(self.parameters, self.gradient, *moments, np.float32(size))
        # Applied in lumps, since float32 would round one step's decay away.
        if decay and step % 32 == 0:
            for layer in self.layers:
                layer[:-1] *= np.float32(np.exp(-32 * rate * decay))


def initial_parameters(sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """Glorot's uniform weights, and biases of zero."""
    parameters = np.zeros(sum((a + 1) * b for a, b in itertools.pairwise(sizes)), "float32")
    for layer in _layers(sizes, parameters):
        layer[:-1] = rng.uniform(-1, 1, layer[:-1].shape) * np.sqrt(6 / sum(layer[:-1].shape))
    return parameters


def _layers(sizes: list[int], vector: np.ndarray) -> list[np.ndarray]:
    """Views of `vector`: each layer's weights, with its biases as a last row."""
    shapes = [(a + 1, b) for a, b in itertools.pairwise(sizes)]
    pieces = np.split(vector, np.cumsum([a * b for a, b in shapes])[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


@summing_kernel
def _to_error_slopes(outputs: np.ndarray, targets: np.ndarray, factor: float) -> float:
    total = 0.0
    for at in range(len(outputs)):
        error = outputs[at] - targets[at]
        outputs[at] = factor * error
        total += error * error
    return total


@kernel
def _adam(
    parameters: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    size: float,
) -> None:
    fast, slow = np.float32(1 - _DECAYS[0]), np.float32(1 - _DECAYS[1])
    # This keeps the moments of a dead unit from becoming subnormal, which is slow.
    tiny, epsilon = np.float32(1e-18), np.float32(1e-9)
    for at in range(len(parameters)):
        slope = gradient[at] + tiny
        means[at] = mean = means[at] + fast * (slope - means[at])
        squares[at] = square = squares[at] + slow * (slope * slope + tiny * epsilon - squares[at])
        parameters[at] -= size * mean / (np.sqrt(square) + epsilon)
