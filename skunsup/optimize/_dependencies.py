"""Which positions depend on which: the structure of MIMIC's model, and how it is learned."""

from dataclasses import dataclass

import numpy as np

from skunsup._numerics.dependency_tree import maximum_spanning_tree
from skunsup.optimize._distributions import Distribution

STRUCTURES = ["tree", "chain", "independent", "network"]
# The cost of linking grows with the square of this; the rest are drawn independently.
_MAX_LINKED = 256


@dataclass(frozen=True, eq=False)
class DependencyGraph:
    """A directed acyclic graph over the positions of a point, as MIMIC last learned it.

    Attributes
    ----------
    order : ndarray of shape (n,)
        The positions, each after its parents.
    parents : ndarray of shape (n, max_parents)
        Each position's parents, padded with -1.

    Examples
    --------
    >>> from skunsup.optimize import BitStrings, maximize
    >>> result = maximize(sum, BitStrings(30), "mimic", max_evaluations=500, random_state=0)
    >>> len(result.model.edges)
    29
    """

    order: np.ndarray
    parents: np.ndarray

    @property
    def edges(self) -> list[tuple[int, int]]:
        """The pairs (parent, child)."""
        children, slots = np.nonzero(self.parents >= 0)
        return list(zip(self.parents[children, slots].tolist(), children.tolist(), strict=True))


def learn_graph(elite: Distribution, structure: str, max_parents: int) -> DependencyGraph:
    n = elite.rows.shape[1]
    parents = np.full((n, max_parents if structure == "network" else 1), -1)
    if structure == "independent":
        return DependencyGraph(np.arange(n), parents)
    linked, unlinked = np.arange(n), np.arange(0)
    if n > _MAX_LINKED:
        linked, unlinked = np.split(np.argsort(-elite.variability(), kind="stable"), [_MAX_LINKED])
    connect = _greedy_chain if structure == "chain" else maximum_spanning_tree
    ranks, links = connect(elite.information(linked))
    order = linked[ranks]
    if structure == "network":
        _choose_parents(elite, order, parents)
    else:
        parents[linked, 0] = np.where(links < 0, -1, linked[links])
    return DependencyGraph(np.concatenate([order, unlinked]), parents)


def _greedy_chain(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the most isolated node, always go on to the one that the last says most about."""
    order = [information.sum(axis=1).argmin()]
    for _ in range(len(information) - 1):
        information[:, order[-1]] = -np.inf
        order.append(information[order[-1]].argmax())
    parents = np.full(len(order), -1)
    parents[order[1:]] = order[:-1]
    return np.array(order), parents


def _choose_parents(elite: Distribution, order: np.ndarray, parents: np.ndarray) -> None:
    """Give each node, one by one, the earlier nodes that most raise the BIC."""
    for rank, node in enumerate(order):
        for slot in range(min(parents.shape[1], rank)):
            gains = elite.bic_gains(node, parents[node, :slot], order[:rank])
            if not gains.max() > 0:
                break
            parents[node, slot] = order[gains.argmax()]
