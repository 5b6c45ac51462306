"""Refusing work that the machine's memory cannot hold."""

import psutil

# One piece of work may take this share of the memory. The data and the system need the rest.
_USABLE_SHARE = 0.8
_BYTES_PER_GB = 1e9


def require_memory(n_bytes: float, purpose: str, way_out: str) -> None:
    """Raise a MemoryError if `n_bytes` will not fit.

    `purpose` is the subject of the message, and `way_out` is a sentence of advice that ends it.
    """
    total = psutil.virtual_memory().total
    if n_bytes > _USABLE_SHARE * total:
        raise MemoryError(
            f"{purpose} would need {n_bytes / _BYTES_PER_GB:,.1f} GB, and this machine has "
            f"{total / _BYTES_PER_GB:,.1f} GB. {way_out}"
        )
