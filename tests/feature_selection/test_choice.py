"""The choice of a method and a size, on paths that are made by hand."""

import numpy as np
import pytest

from skunsup.feature_selection._nested.choice import choose
from skunsup.feature_selection._nested.overlaps import Overlaps, as_indicators
from skunsup.feature_selection._nested.paths import Paths

SIZES = np.array([1, 2, 4, 8, 16, 32])


def overlaps(n_repeats=1):
    tests = [np.array([row]) for row in range(5)] * n_repeats
    return Overlaps(as_indicators(tests, 5), np.arange(len(tests)))


def choice(means, baseline, chance=0.0, spread=0.002, **options):
    rng = np.random.default_rng(0)
    paths = Paths.of_all_columns(64, baseline + spread * rng.normal(size=5))
    paths = paths.extended("a", SIZES, np.c_[means] + spread * rng.normal(size=(6, 5)))
    made = choose(paths, overlaps(), np.full(5, chance), **options)
    return paths.sizes[made.row], made


def test_the_size_at_a_cliff_is_not_smoothed_away():
    assert choice([0.3, 0.5, 0.9, 0.89, 0.88, 0.87], 0.86)[0] == 4


def test_of_equal_scores_the_smallest_wins():
    assert choice([0.3, 0.9, 0.9, 0.9, 0.9, 0.9], 0.9, spread=0)[0] == 2


def test_a_rising_path_ends_at_all_columns_unless_they_are_barred():
    rising = np.linspace(0.3, 0.8, 6)
    size, made = choice(rising, 0.9)
    assert (size, made.closest_method) == (64, "a")
    assert choice(rising, 0.9, may_keep_all=False)[0] == 32


def test_at_chance_a_subset_is_kept_only_if_all_columns_do_harm():
    size, made = choice([0.5] * 6, 0.5, chance=0.5)
    assert (size, made.is_at_chance) == (64, True)
    size, made = choice([0.5, 0.4, 0.3, 0.2, 0.1, 0.0], -0.1, chance=0.5)
    assert (size, made.is_at_chance) == (1, True)


def test_a_candidate_gets_no_credit_for_the_fold_that_made_it_win():
    by_fold = np.full((2, 5), 0.8)
    by_fold[0, 0] = 1.0
    by_fold[1, 1:] = 0.81
    paths = Paths.of_all_columns(1_000, np.full(5, 0.1))
    paths = paths.extended("lucky", SIZES[:1], by_fold[:1])
    paths = paths.extended("steady", SIZES[:1], by_fold[1:])
    made = choose(paths, overlaps(), np.zeros(5), may_keep_all=False)
    assert paths.methods[made.row] == "lucky"
    assert made.held_out_score == pytest.approx(0.8)


def test_the_best_of_equal_candidates_is_scored_at_their_true_mean():
    rng = np.random.default_rng(0)
    held_out = []
    winners = []
    for _ in range(200):
        paths = Paths.of_all_columns(64, np.full(5, -9.0))
        for method in "abc":
            paths = paths.extended(method, SIZES, rng.normal(size=(6, 5)))
        made = choose(paths, overlaps(), np.full(5, np.nan))
        held_out.append(made.held_out_score)
        winners.append(paths.means[made.row])
    assert np.mean(held_out) == pytest.approx(0, abs=0.12)
    assert np.mean(winners) > 0.5


@pytest.mark.parametrize("n_repeats", [1, 4])
def test_repeats_are_no_new_evidence(n_repeats):
    every_fold = np.ones(5 * n_repeats, dtype=bool)
    assert overlaps(n_repeats).n_independent(every_fold) == pytest.approx(5)


def around(means, spread):
    """Scores by fold with exactly these means."""
    deviations = np.random.default_rng(0).normal(size=(len(means), 5))
    return np.c_[means] + spread * (deviations - deviations.mean(axis=1, keepdims=True))


def test_a_method_is_not_dragged_down_by_others_of_its_size():
    paths = Paths.of_all_columns(10_000, np.full(5, 0.1))
    by_fold = around([0.81, 0.8, 0.8, 0.808], spread=0.01)
    for method, size, scores in zip("abcd", [4, 4, 4, 32], by_fold, strict=True):
        paths = paths.extended(method, np.array([size]), scores[None])
    made = choose(paths, overlaps(), np.zeros(5), may_keep_all=False)
    assert paths.methods[made.row] == "a"


def test_poor_subsets_that_vary_widely_do_not_blur_the_good_ones():
    paths = Paths.of_all_columns(64, np.full(5, 0.1))
    paths = paths.extended("poor", np.arange(1, 9), around([0.3] * 8, spread=0.1))
    good = around([0.88, 0.885, 0.89, 0.9], spread=0.001)
    paths = paths.extended("good", np.array([16, 32, 48, 60]), good)
    assert paths.sizes[choose(paths, overlaps(), np.zeros(5), may_keep_all=False).row] == 60
