"""Refusing work that the machine's memory cannot hold."""

import psutil


def require_memory(n_bytes: float, purpose: str, way_out: str) -> None:
    total = psutil.virtual_memory().total
    if n_bytes > 0.8 * total:
        raise MemoryError(
            f"{purpose} would need {n_bytes / 1e9:,.1f} GB, and this machine has "
            f"{total / 1e9:,.1f} GB. {way_out}"
        )
