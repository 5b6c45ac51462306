"""When to stop asking a family that declines most subsets, and spends a fit's time on each."""

import sys
from collections.abc import Iterator

import numpy as np

# A failed fit takes up to some times as long as a refit. Past this share of them, asking is a loss.
_MAX_DECLINED_SHARE = 0.75
# So many subsets test the family at first, and after it has failed. Each success multiplies them.
_N_PROBES = 2
_GROWTH = 8
# After a failure, so many subsets are refitted without asking.
_N_SKIPPED = 20


class Attempts:
    """Cuts batches into pieces to ask the family about and, if it `may_skip`, pieces to refit."""

    def __init__(self, may_skip: bool) -> None:
        self._may_skip = may_skip
        self._n_trusted = _N_PROBES if may_skip else sys.maxsize
        self._n_to_skip = 0

    def pieces(self, n_subsets: int, max_size: int) -> Iterator[tuple[slice, bool]]:
        """Each piece, and whether to ask about it. What the family says goes to `note`."""
        # What held for the subsets of another batch is tested anew.
        self._n_to_skip = 0
        start = 0
        while start < n_subsets:
            is_asked = self._n_to_skip == 0
            size = min(max_size, self._n_trusted if is_asked else self._n_to_skip)
            self._n_to_skip = max(self._n_to_skip - size, 0)
            yield slice(start, min(start + size, n_subsets)), is_asked
            start += size

    def note(self, declined: list[np.ndarray]) -> None:
        """Take in which subsets of a piece were declined on each fold."""
        if not self._may_skip:
            return
        if np.mean(declined) >= _MAX_DECLINED_SHARE:
            self._n_trusted = _N_PROBES
            self._n_to_skip = _N_SKIPPED
        else:
            self._n_trusted = max(self._n_trusted, _GROWTH * len(declined[0]))
