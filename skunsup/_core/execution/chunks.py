"""Cutting rows into pieces of work."""


def slices(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def chunks(n: int, min_size: int) -> list[slice]:
    """A few slices for threads to share, which are the same at any number of threads."""
    return slices(n, -(-n // min(max(n // min_size, 1), 8)))
