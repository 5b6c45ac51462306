"""What branch and bound reads from the triangular factor of some columns, with y after them."""

import numpy as np

from skunsup._core.execution.jit import inner_kernel, lean_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.criteria import RANK_CUTOFF

# The square of a smaller entry would underflow.
_NEGLIGIBLE = 1e-150
# Subsets of up to so many columns are tried directly, which takes as long as one node.
MAX_TRIED = 3
# Their products lose too many digits if they leave less than this share of a column's square.
_LEAST_PIVOT = 1e-7


@lean_kernel
def to_echelon(matrix: np.ndarray, reaches: np.ndarray, n_columns: int) -> float:
    """By Givens's rotations, updating the reaches. Gives the square of what y has past the rank."""
    rank = 0
    for column in range(n_columns):
        for row in range(reaches[column] - 1, rank, -1):
            below = matrix[row, column]
            matrix[row, column] = 0.0
            if abs(below) < _NEGLIGIBLE:
                continue
            length = np.sqrt(matrix[row - 1, column] ** 2 + below**2)
            cosine = matrix[row - 1, column] / length
            sine = below / length
            matrix[row - 1, column] = length
            upper = matrix[row - 1, column + 1 : n_columns + 1]
            lower = matrix[row, column + 1 : n_columns + 1]
            for at in range(len(upper)):
                above = upper[at]
                upper[at] = cosine * above + sine * lower[at]
                lower[at] = cosine * lower[at] - sine * above
        if rank < reaches[column]:
            if abs(matrix[rank, column]) > RANK_CUTOFF:
                rank += 1
            else:
                matrix[rank, column] = 0.0
        reaches[column] = rank
    lost = 0.0
    for row in range(rank, reaches[n_columns]):
        lost += matrix[row, n_columns] ** 2
    reaches[n_columns] = rank
    return lost


@inner_kernel
def fill_drop_costs(matrix: np.ndarray, costs: np.ndarray, shares: np.ndarray) -> None:
    """What dropping each column of a triangular factor adds to the error, and its share."""
    size = len(costs)
    inverse = np.zeros((size, size))
    # The transposed factor, so that each entry of the inverse is a product of two rows.
    columns = np.empty((size + 1, size))
    pivots = np.empty(size)
    for row in range(size):
        pivots[row] = 1 / matrix[row, row]
        for column in range(row, size + 1):
            columns[column, row] = matrix[row, column]
    for column in range(size):
        inverse[column, column] = pivots[column]
        for row in range(column):
            total = 0.0
            for at in range(np.uint64(row), np.uint64(column)):
                total += inverse[row, at] * columns[column, at]
            inverse[row, column] = -total * pivots[column]
    for row in range(size):
        square = 0.0
        coef = 0.0
        for column in range(np.uint64(row), np.uint64(size)):
            square += inverse[row, column] ** 2
            coef += inverse[row, column] * columns[size, column]
        costs[row] = coef**2 / square
        factor = 1 / np.sqrt(square)
        for column in range(size):
            inverse[row, column] *= factor
    correlations = np.dot(inverse, inverse.T)
    for row in range(size):
        total = 0.0
        for column in range(size):
            total += abs(correlations[row, column])
        shares[row] = costs[row] / total


@inner_kernel
def best_few(matrix: np.ndarray, size: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """For one to `most` of the independent columns: the least squared error, and which have it.

    Both arrays are empty if some columns are too nearly collinear.
    """
    factor = np.zeros((size, size + 1))
    for row in range(size):
        for column in range(row, size + 1):
            factor[row, column] = matrix[row, column]
    gram = np.dot(factor.T, factor)
    least = _LEAST_PIVOT * np.diag(gram)
    errors = np.full(most, np.inf)
    places = np.zeros((most, most), np.int64)
    # For each later column, what the first leaves of its square and of its product with y.
    squares = np.empty(size)
    products = np.empty(size)
    gains = np.empty(size)
    for first in range(size):
        if must_stop(size ** (most - 1)):
            break
        of_first = gram[first]
        pivot = 1 / of_first[first]
        error = gram[size, size] - of_first[size] ** 2 * pivot
        if error < errors[0]:
            errors[0] = error
            places[0, 0] = first
        for later in range(first + 1, size if most > 1 else 0):
            squares[later] = gram[later, later] - of_first[later] ** 2 * pivot
            products[later] = gram[size, later] - of_first[later] * of_first[size] * pivot
            if not squares[later] > least[later]:
                return errors[:0], places[:0]
        for second in range(first + 1, size if most > 1 else 0):
            second_pivot = 1 / squares[second]
            slope = products[second] * second_pivot
            pair_error = error - products[second] * slope
            if pair_error < errors[1]:
                errors[1] = pair_error
                places[1, 0] = first
                places[1, 1] = second
            if most < 3:
                continue
            along_first = of_first[second] * pivot
            needed = pair_error - errors[2]
            n_notable = 0
            for third in range(np.uint64(second + 1), np.uint64(size)):
                overlap = gram[second, third] - of_first[third] * along_first
                square = squares[third] - overlap**2 * second_pivot
                gain = (products[third] - overlap * slope) ** 2 / square
                gains[third] = gain if square > least[third] else np.inf
                n_notable += gains[third] > needed
            for third in range(second + 1, size if n_notable else 0):
                if gains[third] == np.inf:
                    return errors[:0], places[:0]
                if pair_error - gains[third] < errors[2]:
                    errors[2] = pair_error - gains[third]
                    places[2, 0] = first
                    places[2, 1] = second
                    places[2, 2] = third
    return errors, places
