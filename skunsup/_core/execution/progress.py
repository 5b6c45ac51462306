"""Progress bars."""

from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

from tqdm.auto import tqdm

_Item = TypeVar("_Item")


class Progress:
    """A bar while `verbose` is set. `style` is for tqdm.

    Even a disabled tqdm takes a lock that a fork can leave taken, and starts a thread. So none is
    made unless it is shown.
    """

    def __init__(self, verbose: int, **style: object) -> None:
        self._bar = tqdm(**style) if verbose else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, n_steps: int = 1) -> None:
        """Advance the bar."""
        if self._bar is not None:
            self._bar.update(n_steps)


def shown(items: Iterable[_Item], verbose: int, **style: object) -> Iterator[_Item]:
    """Go through `items`, with a bar if `verbose` is set."""
    return iter(tqdm(items, **style) if verbose else items)
