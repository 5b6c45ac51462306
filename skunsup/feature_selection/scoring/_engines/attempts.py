"""When to stop asking a family that declines most subsets, and spends a fit's time on each."""

import numpy as np

# A failed fit takes up to some times as long as a refit. Past this share of them, asking is a loss.
_MOSTLY = 0.75
# So many subsets test the family at first, and after it has failed. Each success multiplies them.
_N_PROBES = 2
_GROWTH = 8
# After a failure, so many subsets are refitted without asking.
_N_SKIPPED = 20


class Attempts:
    """Cuts batches into pieces to ask the family about, and pieces to refit."""

    def __init__(self) -> None:
        self._n_trusted = _N_PROBES
        self._n_to_skip = 0

    def next_piece(self, size: int) -> tuple[int, bool]:
        """At most `size` subsets, and whether to ask the family about them."""
        if self._n_to_skip:
            size = min(size, self._n_to_skip)
            self._n_to_skip -= size
            return size, False
        return min(size, self._n_trusted), True

    def note(self, declined: np.ndarray) -> None:
        """Take in what was declined of a piece, by fold and subset."""
        if declined.mean() >= _MOSTLY:
            self._n_trusted = _N_PROBES
            self._n_to_skip = _N_SKIPPED
        else:
            self._n_trusted = max(self._n_trusted, _GROWTH * declined.shape[1])

    def start_batch(self) -> None:
        """What held for the subsets of another step is tested anew."""
        self._n_to_skip = 0
