"""Each algorithm's steps against its definition.

Restarts and a large budget find an easy optimum even if a step is wrong, so results do not show it.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skunsup.optimize import (
    MIMIC,
    BackwardSearch,
    BitStrings,
    Box,
    ForwardSearch,
    GeneticAlgorithm,
    HillClimbing,
    Integers,
    NewtonSearch,
    Permutations,
    SimulatedAnnealing,
    Subsets,
    TabuSearch,
    _chains,
    _merging,
    maximize,
    minimize,
)

# So large a budget shrinks no population.
AMPLE = 10**6


def watch(monkeypatch, owner, name):
    """A list that grows by the arguments of each call."""
    calls = []
    function = getattr(owner, name)

    def watched(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(owner, name, watched)
    return calls


def second_batch(optimizer, space, population, values):
    run = optimizer.start(space, 0, max_evaluations=AMPLE, initial_points=population)
    assert_array_equal(run.ask(), population)
    run.tell(values)
    return run.ask(), run


STEPS = np.arange(100)


@pytest.mark.parametrize(
    ("schedule", "space", "shares"),
    [
        ("geometric", BitStrings(9), 0.002 ** (STEPS / 100)),
        ("geometric", Box(0, 1), 0.000004 ** (STEPS / 100)),
        ("linear", BitStrings(9), 1 - STEPS / 100),
        ("logarithmic", BitStrings(9), 1 / np.log2(STEPS + 2)),
    ],
)
def test_annealing_cools_over_its_budget(schedule, space, shares, monkeypatch):
    calls = watch(monkeypatch, _chains.Chains, "accept")
    annealing = SimulatedAnnealing(initial_temperature=8, schedule=schedule, n_chains=1)
    run = annealing.start(space, 0, max_evaluations=101)
    for _ in range(102):
        run.tell(run.ask().sum(axis=1))
    assert_allclose([temperature for *_, temperature in calls], 8 * shares)


def test_chains_that_cannot_move_are_resampled_to_the_colder_distribution():
    annealing = SimulatedAnnealing(schedule=lambda step: 0.5 if step else 1e9, n_chains=200)
    starts = np.arange(200)[:, None] % 2
    _, run = second_batch(annealing, BitStrings(1), starts, starts[:, 0])
    for _ in range(2):
        run.tell(np.full(200, -np.inf))
        run.ask()
    assert run.report["chains"].mean() == pytest.approx(1 / (1 + np.exp(-2)), abs=0.01)


@pytest.mark.parametrize(
    ("selection", "shares"),
    [
        ("tournament", np.diff(np.linspace(0, 1, 5) ** 4)),
        ("truncation", np.array([0, 0, 0, 1])),
        ("roulette", np.array([0, 1, 2, 3]) / 6),
    ],
)
def test_both_parents_are_drawn_by_the_rule_and_independently(selection, shares, monkeypatch):
    calls = watch(monkeypatch, Integers, "crossover")
    population = np.arange(4000)[:, None] % 4
    genetic = GeneticAlgorithm(population_size=4000, selection=selection)
    second_batch(genetic, Integers(1, 4), population, 10 + population[:, 0])
    ((_, mothers, fathers, *_),) = calls
    pairs = np.bincount((4 * mothers + fathers).ravel(), minlength=16).reshape(4, 4)
    assert_allclose(pairs / len(mothers), np.outer(shares, shares), atol=0.025)


def test_the_elite_leaves_its_places_to_no_child_and_a_share_of_the_children_mutate(monkeypatch):
    calls = watch(monkeypatch, BitStrings, "mutate")
    population = np.random.default_rng(0).integers(2, size=(2000, 60))
    genetic = GeneticAlgorithm(population_size=2000, mutation_rate=0.2, elitism=0.25)
    children, _ = second_batch(genetic, BitStrings(60), population, population.sum(axis=1))
    assert len(children) == 1500
    assert len(calls[0][1]) / 1500 == pytest.approx(0.2, abs=0.04)


def test_a_copy_of_a_parent_always_mutates():
    genetic = GeneticAlgorithm(population_size=20, mutation_rate=0)
    children, _ = second_batch(genetic, BitStrings(9), np.zeros((20, 9), int), np.zeros(20))
    assert children.any(axis=1).all()


@pytest.mark.parametrize("n_restarts", [0, 2])
@pytest.mark.parametrize(
    ("kind", "space"), [(HillClimbing, BitStrings(3)), (NewtonSearch, Box(0, 1))]
)
def test_a_climb_starts_again_as_often_as_asked(kind, space, n_restarts):
    run = kind(n_restarts=n_restarts).start(space, 0)
    n_batches = 0
    while len(points := run.ask()):
        run.tell(np.zeros(len(points)))
        n_batches += 1
    # On a plain, a climb is its start and one look around.
    assert n_batches == 2 * (n_restarts + 1)


def test_a_large_batch_makes_the_steepest_ascent_from_the_best_start(monkeypatch):
    calls = watch(monkeypatch, BitStrings, "neighbors")
    worths = np.array([2, 6, -9, 1, 5, 3, 4])
    starts = [worths < 0, np.zeros(7)]
    climbing = HillClimbing(n_restarts=0, batch_size=50)
    maximize(lambda x: x @ worths, BitStrings(7), climbing, initial_points=starts, random_state=0)
    assert [point @ worths for _, point, *_ in calls] == [0, 6, 11, 15, 18, 20, 21]


def test_a_climb_shortens_its_steps_as_it_nears_the_top():
    climbing = HillClimbing(n_restarts=0)
    result = minimize(lambda x: x @ x, Box([-1] * 3, 2), climbing, random_state=0)
    assert np.abs(result.x).max() < 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("space", [BitStrings(7), Subsets(9, 4, 4)], ids=repr)
def test_tabu_takes_the_best_move_that_is_allowed(space, seed, monkeypatch):
    calls = watch(monkeypatch, type(space), "neighbors")
    table = np.random.default_rng(seed).normal(size=2**space.n)

    def value(points):
        return table[points @ 2 ** np.arange(space.n)]

    run = TabuSearch(tenure=2, n_neighbors=20).start(space, seed)
    starts = run.ask()
    run.tell(value(starts))
    path = [max(starts, key=value)]
    for _ in range(40):
        neighbours = run.ask()
        run.tell(value(neighbours))
        is_tabu = np.diff(path[-3:], axis=0).any(axis=0)
        best = max(map(value, path))
        allowed = [x for x in neighbours if value(x) > best or not is_tabu[x != path[-1]].any()]
        path.append(max(allowed or neighbours, key=value))
    assert_array_equal([point for _, point, *_ in calls], path[:-1])


@pytest.mark.parametrize(
    ("values", "elite"),
    [(np.arange(10), {7, 8, 9}), (np.arange(10) == 4, {4})],
    ids=["the best share", "none as bad as the worst"],
)
def test_mimic_learns_from_its_elite_alone(values, elite):
    population = np.arange(200)[:, None] % 10
    mimic = MIMIC(population_size=200, elite_fraction=0.3, smoothing=0)
    samples, _ = second_batch(mimic, Integers(1, 10), population, values[population[:, 0]])
    assert set(samples[:, 0]) == elite


def learned_from(elite, space, model):
    """The samples and the graph of a MIMIC whose whole population is its elite."""
    mimic = MIMIC(population_size=len(elite), elite_fraction=1, model=model)
    samples, run = second_batch(mimic, space, elite, np.zeros(len(elite)))
    return samples, {tuple(sorted(edge)) for edge in run.report["model"].edges}


def test_mimic_keeps_the_legs_of_a_tour_that_starts_anywhere():
    tours = (np.arange(200)[:, None] + np.arange(10)) % 10

    def share_of_legs(model):
        samples, _ = learned_from(tours, Permutations(10), model)
        return np.isin(np.diff(samples) % 10, [1, 9]).mean()

    # By chance, two of an item's nine partners are its neighbours. Half the sample follows links.
    assert share_of_legs("independent") == pytest.approx(2 / 9, abs=0.04)
    assert share_of_legs("tree") == pytest.approx((1 + 2 / 9) / 2, abs=0.04)


@pytest.mark.parametrize("model", ["tree", "chain", "network"])
def test_mimic_finds_a_markov_chain_and_no_other_edge(model):
    flips = np.random.default_rng(0).random((2000, 5)) < [0.5, 0.1, 0.1, 0.1, 0.1]
    elite = (flips.cumsum(axis=1) % 2)[:, [0, 3, 1, 4, 2]]
    assert learned_from(elite, BitStrings(5), model)[1] == {(0, 2), (2, 4), (1, 4), (1, 3)}


def test_a_chain_goes_on_from_its_last_node_and_not_from_its_first():
    # The first is related to each of the others in turn, but the second is closest to the fourth.
    correlations = np.array(
        [[1, 0.4, 0.3, 0.2], [0.4, 1, 0.4, 0.8], [0.3, 0.4, 1, 0.6], [0.2, 0.8, 0.6, 1]]
    )
    elite = np.random.default_rng(0).multivariate_normal(np.zeros(4), correlations, 2000)
    assert learned_from(elite, Box([-9] * 4, 9), "chain")[1] == {(0, 1), (1, 3), (2, 3)}


def test_a_gaussian_network_repeats_the_covariance_with_the_edges_that_it_needs():
    covariance = np.array([[1, -1.6, 0], [-1.6, 4, 0], [0, 0, 0.25]])
    elite = np.random.default_rng(0).multivariate_normal([1, 2, 3], covariance, 4000)
    samples, edges = learned_from(elite, Box([-20] * 3, 20), "network")
    assert edges == {(0, 1)}
    assert_allclose(samples.mean(axis=0), [1, 2, 3], atol=0.15)
    assert_allclose(np.cov(samples.T), covariance, rtol=0.1, atol=0.05)


def test_newtons_full_step_leads_away_from_a_saddle():
    run = NewtonSearch().start(Box([-1, -1], 1), 0, initial_points=[0.1, 0.3])
    for _ in range(2):
        run.tell(run.ask() ** 2 @ [1, -1])
    # Each coordinate moves by its slope over the size of its curvature.
    assert_allclose(run.ask()[0], [0.2, 0], atol=1e-4)


def test_a_budget_of_exactly_the_space_is_enough_to_list_it():
    assert maximize(sum, BitStrings(4), "exhaustive", max_evaluations=16).nfev == 16


def test_a_step_that_gains_exactly_tol_is_taken():
    assert maximize(lambda x: x @ [5, 2, 1], Subsets(3), ForwardSearch(tol=2)).fun == 7


def test_a_greedy_search_goes_on_from_the_best_initial_point():
    starts = [[1, 0, 0, 0], [0, 1, 0, 0]]
    greedy = ForwardSearch()
    result = maximize(lambda x: x @ [1, 2, 4, 3], Subsets(4, 1, 2), greedy, initial_points=starts)
    assert result.x.tolist() == [False, True, True, False]


def test_floating_can_drop_the_first_item_once_it_has_three():
    def value(mask):
        # The first is the best alone, and the next two are the best pair.
        return mask @ [3, 2, 1, 0] + 9 * (mask[1] & mask[2]) - 4 * (mask.sum() > 2)

    assert maximize(value, Subsets(4, 1, 3), ForwardSearch()).fun == 11
    assert maximize(value, Subsets(4, 1, 3), ForwardSearch(floating=True)).fun == 12


def test_far_from_its_goal_backward_search_removes_a_tenth_at_a_time():
    run = BackwardSearch().start(Subsets(1400, 100, 100))
    n_left = []
    while len(n_left) < 5:
        points = run.ask()
        run.tell(points @ np.arange(1400))
        if len(points) > 1:
            n_left.append(len(points))
    # The last thousand removals are single ones.
    assert n_left == [1400, 1260, 1134, 1100, 1099]


def merged_steps(objective, n, n_steps):
    """The batches and values of one cold chain that starts from zeros and tries 20 moves a step."""
    run = SimulatedAnnealing().start(BitStrings(n), 0)
    chains = _merging.MergingChains(run, np.zeros((1, n), int), np.zeros(1), n_moves=20)
    for _ in range(n_steps):
        proposals = chains.propose()
        chains.accept(proposals, objective(proposals).astype(float), 0.0)
        yield proposals, chains.points[0].copy()


def test_a_chain_makes_all_its_good_moves_that_do_not_touch():
    (moves, _), (second, stands_at) = merged_steps(lambda x: x.sum(axis=1), 60, 2)
    expected = np.zeros(60, int)
    for at in moves.argmax(axis=1):
        expected[at] |= not expected[max(at - 1, 0) : at + 2].any()
    assert 5 < expected.sum() < 20
    assert_array_equal(second[0], expected)
    assert_array_equal((second[1:] != expected).sum(axis=1), 1)
    assert stands_at.sum() == expected.sum() + 1


def test_moves_that_are_bad_together_leave_the_best_of_them():
    def only_one(points):
        return np.where(points.sum(axis=1) == 1, 1 + points.argmax(axis=1), -1)

    (moves, _), (_, stands_at), (third, _) = merged_steps(only_one, 60, 3)
    assert_array_equal(stands_at, max(moves, key=np.argmax))
    assert_array_equal((third != stands_at).sum(axis=1), 1)


def test_merging_chains_stay_warm_enough_to_find_new_points():
    space = BitStrings(30)
    result = maximize(sum, space, "annealing", max_evaluations=3600, random_state=0)
    # A batch has 40 points. Cold chains would sit on the optimum and propose its 30 neighbours.
    assert result.fun == 30
    assert result.nfev / (40 * result.nit) == pytest.approx(0.62, abs=0.05)


def test_a_subclass_that_narrows_a_space_gets_no_merged_moves():
    class OneHot(BitStrings):
        def sample(self, n_points, rng):
            return np.eye(self.n, dtype=int)[rng.integers(self.n, size=n_points)]

        def mutate(self, points, rng, step=0.1):
            return self.sample(len(points), rng)

    assert maximize(sum, OneHot(40), "annealing", random_state=0).fun == 1


def test_a_population_that_has_tried_all_that_is_near_starts_anew_soon():
    result = maximize(sum, BitStrings(30), max_evaluations=10_000, random_state=0)
    # A generation has 90 children. Waiting 30 of them for a gain would leave a quarter new.
    assert result.nfev / (90 * result.nit) > 0.5
