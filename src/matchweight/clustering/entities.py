"""Clusters that resist chaining: two join only if their records match on average."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from matchweight.clustering.components import Edges
from matchweight.clustering.constraints import Constraints
from matchweight.kernel.compiling import Bools, Floats, Longs, Rows, Words
from matchweight.kernel.graphs import join_clusters
from matchweight.model.weights import to_probability
from matchweight.tables.pair_keys import look_up, pair_ends, pair_keys

# Two clusters are judged on all their pairs, or on this many if they have more.
MOST_PAIRS = 48
# Clusters are worth judging if some pair between them has at least this weight.
LEAST_WEIGHT = -7.0
# In an average no pair counts as surer than this, so one match cannot cancel one contradiction.
SUREST = 0.98
# Many records can be compared in more ways than they all match in. Beyond three pairs, the odds of
# the average rise by this power of their number, up to a limit.
SIZE_POWER, MOST_SIZE_GAIN = 0.6, 5.0
# A cluster this many times larger than its suitors takes them all at once.
MUCH_LARGER = 4

Score = Callable[[Rows, Rows], Floats]


class Entities(NamedTuple):
    """The least row of each record's cluster, and for each edge the probability that decided it."""

    labels: Rows
    link_probability: Floats


def entities(
    hashes: Words,
    edges: Edges,
    score: Score | None,
    threshold: float,
    constraints: Constraints | None = None,
) -> Entities:
    """Average linkage, in rounds in which clusters that are each other's best choice join.

    `score` gives the weight of a pair that is not among the edges; without it, those are no match.
    Ties are broken by the records' hashes.
    """
    count = len(hashes)
    constraints = constraints or Constraints.none(count)
    rows, unmarked = np.arange(count, dtype=np.uint32), np.zeros((count, 0), np.uint64)
    labels = constraints.follow(*constraints.must_link)[0]
    constraints = constraints.of_clusters(labels)
    decided = np.where(labels[edges.left] == labels[edges.right], 1, to_probability(edges.weight))
    weigh = _weigher(edges, score)
    active = np.flatnonzero(edges.weight >= min(LEAST_WEIGHT, np.log2(threshold + 1e-300)))
    known = _Borders(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
    shuffled = np.argsort(hashes, kind="stable").astype(np.uint32)
    while True:
        active = active[labels[edges.left[active]] != labels[edges.right[active]]]
        keys, border_of = np.unique_inverse(
            pair_keys(labels[edges.left[active]], labels[edges.right[active]])
        )
        a, b = pair_ends(keys)
        sizes = np.bincount(labels, minlength=count)
        borders = known.updated(keys, partial(_judge, labels, sizes, shuffled, weigh))
        barred = constraints.bar(a, b)
        probability = np.where(barred, 0, borders.probability)
        decided[active] = probability[border_of]
        eligible = np.flatnonzero((probability >= threshold) & ~barred)
        if not len(eligible):
            break
        order = eligible[
            np.lexsort(
                (hashes[a[eligible]] ^ hashes[b[eligible]], -borders.strength[eligible].round(1))
            )
        ]
        chosen = order[_choose(a[order], b[order], sizes, constraints.restricted())]
        joined = join_clusters(rows, a[chosen], b[chosen], unmarked)
        constraints = constraints.of_clusters(joined)
        # A pair that the round put together is as sure as the less sure of its two clusters' joins.
        surest = np.zeros(count)
        for end in (a, b):
            np.maximum.at(surest, end[chosen], probability[chosen])
        together = (joined[a] == joined[b])[border_of]
        decided[active[together]] = np.minimum(surest[a], surest[b])[border_of[together]]
        known, labels = borders.where((surest[a] == 0) & (surest[b] == 0)), joined[labels]
    return Entities(labels, _settled(edges, labels, decided, threshold))


class _Borders(NamedTuple):
    """Pairs of neighbouring clusters in order of key: how likely they are one, and how alike."""

    keys: Longs
    probability: Floats
    strength: Floats

    def where(self, chosen: Bools) -> "_Borders":
        return _Borders(self.keys[chosen], self.probability[chosen], self.strength[chosen])

    def updated(self, keys: Longs, judge: Callable[[Longs], tuple[Floats, Floats]]) -> "_Borders":
        places, found = look_up(keys, self.keys)
        values = np.empty((2, len(keys)))
        values[:, found] = self.probability[places[found]], self.strength[places[found]]
        values[:, ~found] = judge(keys[~found])
        return _Borders(keys, *values)


def _judge(
    labels: Rows, sizes: Longs, shuffled: Rows, weigh: Score, keys: Longs
) -> tuple[Floats, Floats]:
    """The probability that each two clusters are one entity, and the mean weight between them.

    For clusters of sizes a and b, whose pairs have a mean probability p (average linkage):

        odds = p / (1 - p) * clip((a * b / 3) ^ SIZE_POWER, 1, MOST_SIZE_GAIN)

    The power and the limit are empirical.
    """
    a, b = pair_ends(keys)
    involved = np.zeros(len(labels), np.bool_)
    involved[a] = involved[b] = True
    members = shuffled[involved[labels[shuffled]]]
    members = members[np.argsort(labels[members], kind="stable")]
    starts = np.cumsum(sizes * involved) - sizes * involved
    products = sizes[a] * sizes[b]
    counts = np.minimum(products, MOST_PAIRS)
    border = np.repeat(np.arange(len(a)), counts)
    step = np.arange(len(border)) - np.repeat(np.cumsum(counts) - counts, counts)
    size_a, size_b = sizes[a][border], sizes[b][border]
    # Walking both clusters at once, and slipping one place each time that the walk would repeat,
    # reaches every pair in the end and as many records as it can at the start.
    slip = step // np.lcm(sizes[a], sizes[b])[border]
    weights = weigh(
        members[starts[a][border] + step % size_a],
        members[starts[b][border] + (step + slip) % size_b],
    )
    chances = to_probability(weights)
    mean = np.bincount(border, chances, len(a)) / counts
    unanimous = np.bincount(border, chances < 0.5, len(a)) == 0
    mean = np.where(
        unanimous | (products == 1),
        mean,
        np.minimum(mean, np.bincount(border, np.minimum(chances, SUREST), len(a)) / counts),
    )
    gain = np.clip((products / 3) ** SIZE_POWER, 1, MOST_SIZE_GAIN)
    strength = np.bincount(border, np.clip(weights, -20, 40), len(a)) / counts
    return mean * gain / (1 + mean * (gain - 1)), strength


def _choose(a: Rows, b: Rows, sizes: Longs, restricted: Bools) -> Bools:
    """Of joins listed best first, those that can all be made in one round."""
    ranks, best = np.arange(len(a)), np.full(len(sizes), len(a))
    for end in (a, b):
        np.minimum.at(best, end, ranks)
    chosen = (best[a] == ranks) & (best[b] == ranks)
    small, large = np.where(sizes[a] < sizes[b], (a, b), (b, a))
    suitor = (
        (best[small] == ranks) & (sizes[large] >= MUCH_LARGER * sizes[small]) & ~restricted[small]
    )
    # A cluster takes suitors only in a round in which it joins nothing else itself.
    busy = np.zeros(len(sizes), np.bool_)
    busy[small[suitor]] = busy[a[chosen & ~suitor]] = busy[b[chosen & ~suitor]] = True
    return np.asarray(chosen | (suitor & ~busy[large]))


def _weigher(edges: Edges, score: Score | None) -> Score:
    keys = pair_keys(edges.left, edges.right)
    order = np.argsort(keys)
    keys, known = keys[order], edges.weight[order]

    def weigh(left: Rows, right: Rows) -> Floats:
        wanted = pair_keys(left, right)
        places, found = look_up(wanted, keys)
        weights = np.full(len(wanted), -np.inf)
        weights[found] = known[places[found]]
        if score and not found.all():
            weights[~found] = score(*pair_ends(wanted[~found]))
        return weights

    return weigh


def _settled(edges: Edges, labels: Rows, decided: Floats, threshold: float) -> Floats:
    """Edges too weak to be judged take the probability of the weakest join in their cluster."""
    inside = labels[edges.left] == labels[edges.right]
    weakest = np.ones(len(labels))
    judged = inside & (decided >= threshold)
    np.minimum.at(weakest, labels[edges.left[judged]], decided[judged])
    return np.where(inside & ~judged, weakest[labels[edges.left]], decided)
