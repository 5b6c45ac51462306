"""What the fits of a shortlist have shown, kept until the search has chosen among them."""

import numpy as np

from skunsup.feature_selection.scoring._engines.inspection import Finding, Probe

# Of a larger batch, probing every fit would cost more than fitting its winner again.
_MAX_SUBSETS = 16
_MAX_CELLS = 2**23


class Findings:
    """Keeps nothing until `watch` is called."""

    def __init__(self) -> None:
        self._probe: Probe | None = None
        self._kept: dict[tuple[str, bytes, int], Finding] = {}
        self._n_cells = 0

    def watch(self, probe: Probe | None) -> None:
        """Forget what is kept, and apply `probe` to the coming fits."""
        self._probe = probe
        self._kept.clear()
        self._n_cells = 0

    def probe_for(self, n_subsets: int) -> Probe | None:
        return self._probe if n_subsets <= _MAX_SUBSETS and self._n_cells < _MAX_CELLS else None

    def add(self, probe: Probe, masks: np.ndarray, fold: int, findings: list[Finding]) -> None:
        for mask, finding in zip(masks, findings, strict=True):
            if finding is not None and self._n_cells < _MAX_CELLS:
                self._kept[probe.name, mask.tobytes(), fold] = finding
                self._n_cells += finding.size if isinstance(finding, np.ndarray) else len(mask)

    def get(self, probe: Probe, subset: np.ndarray, fold: int) -> Finding:
        return self._kept.get((probe.name, subset.tobytes(), fold))
