"""Operations on scores, against their definitions."""

import numpy as np
import pytest

from reweigh.episodes.arrays import Groups
from reweigh.estimators.uncertainty import BiasCheck, RareEvents
from reweigh.inference.return_histogram import MOST_CELLS, cells_of
from reweigh.inference.score_matrix import EVERYONE, Key, Scores, subgroup_mean
from reweigh.inference.scores import Score

RNG = np.random.default_rng(0)
X, MOVES, MASSES = RNG.normal(size=400), RNG.normal(0.5, size=400), RNG.uniform(1, 4, 400)


def mean(values, masses):
    value = np.average(values, weights=masses)
    return value, masses / masses.sum() * (values - value)


def score_of(rows=slice(None), checked=True):
    checks = {"halves": BiasCheck(1.5, *mean(MOVES[rows], MASSES[rows]))} if checked else {}
    return Score(*mean(X[rows], MASSES[rows]), bias_checks=checks)


@pytest.mark.parametrize(("move", "bound"), [(5, (6, 0)), (-5, (0, 6)), (2, (2, 0))])
def test_a_bias_lengthens_only_the_side_that_it_points_away_from(move, bound):
    plain = Score(*mean(X, MASSES))
    biased = Score(plain.value, plain.influence, bias_checks={"a": BiasCheck(1.5, move, np.array([3, -3]) / 2**0.5)})
    assert biased.bias_bound() == pytest.approx(bound)
    assert np.subtract(biased.interval(), plain.interval()) == pytest.approx([-bound[0], bound[1]])


def test_a_shared_bias_cancels_in_a_difference_and_a_missing_check_counts_as_zero():
    score = score_of()
    assert score.minus(score).bias_bound() == (0, 0)
    assert score_of(checked=False).minus(score).bias_bound() == pytest.approx(score.bias_bound()[::-1])
    assert score.times(-2).bias_bound() == pytest.approx(2 * np.array(score.bias_bound()[::-1]))


def test_a_subgroups_mean_is_that_of_its_own_episodes():
    within = X + MOVES > 0
    found, alone = subgroup_mean(score_of(), MASSES, within, np.arange(400)), score_of(within)
    assert found.value == pytest.approx(alone.value) and found.influence[within] == pytest.approx(alone.influence)
    assert found.bias_bound() == pytest.approx(alone.bias_bound()) and not found.influence[~within].any()


def batch(rows, score):
    return Scores({Key("a"): score}, {EVERYONE: MASSES[rows]}).in_buckets(Groups(np.arange(400)[rows] % 8, 8), 50)


def test_pooled_batches_have_the_whole_logs_score():
    first, second = (batch(rows, score_of(rows)) for rows in (X < -0.5, X >= -0.5))
    found, whole = first.pooled(second)[Key("a")], score_of().summed_by(Groups(np.arange(400) % 8, 8))
    assert found.value == pytest.approx(whole.value) and found.influence == pytest.approx(whole.influence)
    assert found.bias_checks["halves"].move == pytest.approx(np.average(MOVES, weights=MASSES))


def test_a_column_that_one_batch_cannot_give_is_lost():
    first, second = batch(X < 0, score_of(X < 0)), Scores({}, {EVERYONE: np.ones(8)})
    assert not first.pooled(second).columns and first.pooled(Scores()).columns


def test_a_sample_of_rows_keeps_a_rare_large_weight():
    weights = np.where(np.arange(400) == 7, 200.0, 1.0)
    kept = batch(slice(None), Score(*mean(X, MASSES), rare_events=RareEvents(weights, (-1, 1))))[Key("a")].rare_events
    # The 50 rows that are drawn hold the large weight 16 or 17 times, where 16.7 would be exact.
    assert kept.typical_weight == pytest.approx(weights @ weights / weights.sum(), rel=0.05)


def test_cells_are_few_and_in_order_and_leave_an_outlier_alone():
    returns = np.append(np.sort(RNG.normal(size=50_000)), [3000.0, 5000.0])
    cells, _ = cells_of(returns)
    assert MOST_CELLS / 4 < cells.size <= MOST_CELLS and (np.diff(cells.codes) >= 0).all()
    assert list(cells.total()[-2:]) == [1, 1]
