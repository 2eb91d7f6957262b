"""The formulas of joint training and clustering, on simulated data and against brute force."""

from itertools import product

import numpy as np
import pytest

import matchweight.comparison_library as cl
from matchweight.clustering.components import Edges
from matchweight.clustering.entities import entities
from matchweight.clustering.rivals import Rivals
from matchweight.model.weights import to_probability, to_weight
from matchweight.plan.pairs import Scored
from matchweight.training.evidence import Evidence
from matchweight.training.mixture import MixtureFit
from matchweight.training.projection import project

M = np.array([0.9, 0.85, 0.8, 0.9, 0.7])
U = np.array([0.01, 0.02, 0.005, 0.01, 0.05])
SAME, DIFFERENT = 1, 2


def simulated(*classes):
    """Pairs of five comparisons, from classes given as (pairs, chance of agreeing on each)."""
    random = np.random.default_rng(1)
    agree = np.vstack([random.random((count, 5)) < chances for count, chances in classes]).T
    count, rows = agree.shape[1], np.arange(2 * agree.shape[1], dtype=np.uint32)
    levels = np.where(agree, SAME, DIFFERENT).astype(np.uint8)
    pairs = Scored(rows[:count], rows[count:], np.zeros(count, np.int32), levels, np.zeros(count))
    comparisons = [cl.ExactMatch(name) for name in "abcde"]
    return Evidence.of(comparisons, pairs, 1.0, np.zeros(15), None, count), agree


def fitted(evidence):
    free, personal = np.full(15, np.nan), np.array([True, True, False, False, False])
    default = np.tile([1, 0.8, 0.2], 5)
    mixture = MixtureFit(evidence, default, (free, free), personal, to_probability, lambda w: w > 0)
    return mixture.run(500, 40, 1e-4)


def test_the_mixture_recovers_m_u_and_the_number_of_matches():
    fit, _ = fitted(simulated((2000, M), (100_000, U))[0])
    assert fit.all_matches == pytest.approx(2000, rel=0.05)
    assert fit.m[SAME::3] == pytest.approx(M, abs=0.04)
    assert fit.u[SAME::3] == pytest.approx(U, rel=0.15)


def test_relatives_get_a_class_of_their_own():
    relatives = np.array([U[0], U[1], 0.9, 0.9, 0.9])
    fit, weights = fitted(simulated((2000, M), (3000, relatives), (100_000, U))[0])
    assert fit.all_matches == pytest.approx(2000, rel=0.1)
    assert (weights[2000:5000] > 0).mean() < 0.05 < 0.9 < (weights[:2000] > 0).mean()


def test_projection_keeps_the_weights_of_independent_comparisons():
    evidence, agree = simulated((2000, M), (100_000, U))
    fit, prior = fitted(evidence)[0], to_weight(2000 / 102_000)
    same, different = np.log2(M / U), np.log2((1 - M) / (1 - U))
    truth = to_probability(prior + same @ agree + different @ ~agree)
    weights, _ = project(evidence, fit, prior, truth, evidence.levels.graded)
    assert weights[SAME::3] - weights[DIFFERENT::3] == pytest.approx(same - different, abs=0.3)


class WithoutScarcity(Rivals):
    def partnered(self, links):
        return 0 * links


@pytest.mark.parametrize("seed", range(5))
def test_rivals_are_exact_where_pairs_form_no_cycle(seed):
    left, right = np.array([[0, 0, 1, 1, 2, 0], [3, 4, 4, 5, 5, 6]], np.uint32)
    weights = np.random.default_rng(seed).normal(1, 3, 6)
    chosen = np.array(list(product([False, True], repeat=6)))
    matchings = chosen[[len({*left[each], *right[each]}) == 2 * each.sum() for each in chosen]]
    odds = np.exp2(matchings @ weights)
    rivals = WithoutScarcity(np.array([0, 0, 0, 1, 1, 1, 1]), [0, 1], left, right)
    assert rivals.probabilities(weights) == pytest.approx(odds @ matchings / odds.sum())


def test_average_linkage_finds_planted_entities_through_stray_matches():
    random, planted = np.random.default_rng(2), np.repeat(np.arange(0, 100, 5), 5)
    left, right = (ends.astype(np.uint32) for ends in np.triu_indices(100, 1))
    weights = np.where(planted[left] == planted[right], 8.0, -12.0)
    weights[random.choice(np.flatnonzero(weights < 0), 15, replace=False)] = 3
    hashes = random.integers(0, 2**63, 100).astype(np.uint64)
    assert (entities(hashes, Edges(left, right, weights), None, 0.5).labels == planted).all()
