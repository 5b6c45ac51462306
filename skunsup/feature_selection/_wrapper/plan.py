"""An optimizer's run for a selector: how long it may be, and where it starts."""

import math

import numpy as np

from skunsup.feature_selection._wrapper.branch_and_bound import beats_listing
from skunsup.feature_selection._wrapper.shortlist import AUTO_SIZE, ShortlistSize
from skunsup.feature_selection.scoring import LeastSquaresProblem
from skunsup.optimize import (
    MIMIC,
    BackwardSearch,
    ForwardSearch,
    GeneticAlgorithm,
    Optimizer,
    Run,
    Subsets,
    evaluation_limit,
    is_systematic,
    usual_budget,
)

# A longer search than this share of the usual budget only overfits the folds.
_EFFORT = 0.5
# A guided stochastic search does as well as an unguided one that scores so many times as much.
_GUIDED_SAVING = 3
# A population grows with the root of the budget that it plans for, and a surrogate gains most if it
# has many to pick from. A plan for this many times the real budget triples an unguided one.
_PLANNED_PER_REAL_BUDGET = 27
# An item's odds in a seed fall with a power of its place in the guide's order. The seeds' powers
# range from zero to this, so that some are good even where the guide is not.
_MAX_SEED_POWER = 3.0
# A forward search that stops by itself takes at least about this many steps.
_USUAL_STEPS = 10


class Plan:
    """Raises if the optimizer's parameters are wrong, or do not go with a shortlist.

    `start` is a mask over items, from which a greedy search goes on. `problem` lets an exhaustive
    search use branch and bound.

    Attributes
    ----------
    limit : float
        The most subsets to score.
    tol : float or None
        A greedy optimizer's.
    bounded_problem : LeastSquaresProblem or None
        `problem`, if it is searched by branch and bound.
    max_nodes : float or None
        The limit of that search; None for its default.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        space: Subsets,
        rng: np.random.Generator,
        shortlist: ShortlistSize = None,
        max_evaluations: int | None = None,
        max_time: float | None = None,
        start: np.ndarray | None = None,
        problem: LeastSquaresProblem | None = None,
    ) -> None:
        self.shortlist = shortlist
        self.is_greedy = isinstance(optimizer, ForwardSearch | BackwardSearch)
        self.is_forward = isinstance(optimizer, ForwardSearch)
        self.is_exhaustive = is_systematic(optimizer) and not self.is_greedy
        if shortlist is not None and self.is_exhaustive:
            raise ValueError(
                f"An exhaustive search scores every subset; got shortlist={shortlist!r}."
            )
        self.tol = optimizer.tol if self.is_greedy else None
        self._optimizer = optimizer
        self._space = space
        self._rng = rng
        effort = _EFFORT if shortlist is None else _EFFORT / _GUIDED_SAVING
        budget = max_evaluations or usual_budget(optimizer, space, effort)
        self.bounded_problem = None
        self.max_nodes: float | None = max_evaluations
        if max_evaluations is None and max_time is not None:
            # As for the other searches, a limit on time lifts the default budget.
            self.max_nodes = math.inf
        can_be_listed = self.is_exhaustive and space.size <= (budget or 0)
        if self.is_exhaustive and problem and (beats_listing(problem) or not can_be_listed):
            self.bounded_problem = problem
            # The optimizer's own run is not followed, and must not refuse the space.
            budget = max(space.size, 1)
        starts = None if start is None else start[None]
        self.run = optimizer.start(space, rng, max_evaluations=budget, initial_points=starts)
        self._starts = starts
        self.limit = evaluation_limit(self.run, max_evaluations, max_time)

    def another_run(self) -> Run:
        """A greedy run from the same start as `run`."""
        return self._optimizer.start(self._space, initial_points=self._starts)

    def seeded_run(self, order: np.ndarray) -> Run:
        """In place of `run`, one that starts from subsets of the first items of `order`."""
        budget = self.run.budget
        if isinstance(self._optimizer, GeneticAlgorithm | MIMIC):
            budget *= _PLANNED_PER_REAL_BUDGET
        seeds = self._seeds(order, math.isqrt(budget))
        return self._optimizer.start(
            self._space, self._rng, max_evaluations=budget, initial_points=seeds
        )

    @property
    def n_expected(self) -> float:
        """Roughly how many subsets the search will score."""
        space = self._space
        if not self.is_greedy:
            return min(self.limit, space.size) if self.is_exhaustive else self.limit
        if self.is_forward:
            n_changes = min(space.max_size, space.min_size + _USUAL_STEPS)
        else:
            n_changes = space.n - space.min_size
        n_scored = n_candidates = space.n - (n_changes - 1) / 2
        if self.shortlist is not None:
            n_listed = AUTO_SIZE if isinstance(self.shortlist, str) else self.shortlist
            n_scored = min(n_listed, n_candidates)
        step = self._optimizer.step
        n_steps = n_changes / max(step * n_candidates if step < 1 else step, 1)
        return min(self.limit, n_steps * n_scored)

    def _seeds(self, order: np.ndarray, n_points: int) -> np.ndarray:
        """Subsets of the usual random sizes, in which an item is the likelier the earlier it is."""
        n_items = len(order)
        sizes = self._space.sample(n_points, self._rng).sum(axis=1)
        powers = self._rng.uniform(0, _MAX_SEED_POWER, size=(n_points, 1))
        log_odds = -powers * np.log(np.argsort(order) + 1)
        # The largest after Gumbel's noise are a sample without replacement.
        keys = log_odds + self._rng.gumbel(size=(n_points, n_items))
        places = np.argsort(np.argsort(-keys, axis=1), axis=1)
        return self._space.repair(places < sizes[:, None], self._rng)
