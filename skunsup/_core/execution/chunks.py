"""Cutting rows into pieces of work."""

# This bounds the threads that share one table, and the partial results that are held at once.
_MAX_CHUNKS = 8


def slices(n: int, size: int) -> list[slice]:
    """Cut ``range(n)`` into slices of `size`; the last may be shorter."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def chunks(n: int, min_size: int) -> list[slice]:
    """Cut ``range(n)`` into a few slices for threads to share, each of about `min_size` or more.

    The cuts do not depend on the number of threads, so neither does the rounding of a sum.
    """
    n_chunks = min(max(n // min_size, 1), _MAX_CHUNKS)
    return slices(n, (n + n_chunks - 1) // n_chunks)
