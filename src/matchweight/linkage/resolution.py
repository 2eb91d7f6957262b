"""From weighed pairs to entities, and the probability behind each decision."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from matchweight.clustering.components import CLUSTERED_AT_KEY, Edges, source_marks
from matchweight.clustering.constraints import Constraints
from matchweight.clustering.entities import LEAST_WEIGHT, entities
from matchweight.clustering.rivals import LEAST_UNPARTNERED, Rivals
from matchweight.kernel.compiling import Bools, Floats, Longs, Rows
from matchweight.linkage.job import AnyJob, Job
from matchweight.model.settings import Clusterer
from matchweight.model.weights import to_probability, to_weight
from matchweight.plan.pairs import Listed, Scored
from matchweight.tables.arrays import from_numpy
from matchweight.tables.pair_keys import pair_keys
from matchweight.tables.records import Records
from matchweight.tables.result import Result
from matchweight.tables.stacking import free_name

# What a pair that a constraint settles weighs among its rivals.
SETTLED_WEIGHT = 60.0
# The link probabilities of the pairs that a person should look at, unless the user says otherwise.
REVIEW_BETWEEN = (0.1, 0.9)


@dataclass(frozen=True)
class Resolution:
    """`labels` is the least row of each record's cluster. `link_probability` is by edge.

    A run gives each record the lasting number of its entity, in `entity_ids`.
    """

    records: Records
    edges: Edges
    labels: Rows
    link_probability: Floats
    threshold: float
    entity_ids: Longs | None = None

    @cached_property
    def cluster_ids(self) -> pa.Array:
        """What each record's cluster is called: its lasting number, or else its least key."""
        if self.entity_ids is None:
            return self.records.labels.take(from_numpy(self.labels))
        return from_numpy(self.entity_ids)

    @cached_property
    def linked(self) -> Bools:
        return np.equal(self.labels[self.edges.left], self.labels[self.edges.right])

    @cached_property
    def confidence(self) -> Floats:
        """For each record, the chance that the least sure decision about it is right."""
        right = np.where(self.linked, self.link_probability, 1 - self.link_probability)
        least = np.ones(len(self.labels))
        for end in self.edges[:2]:
            np.minimum.at(least, end, right)
        return least

    @cached_property
    def runner_up(self) -> tuple[Longs, Floats]:
        """For each edge, the likeliest record of another cluster that could take the place of one
        of its two (or -1), and the probability of that."""
        sources, edges, chances = self.records.source_codes, self.edges, self.link_probability
        rivals, best = np.full(len(chances), -1), np.zeros(len(chances))
        order = np.argsort(-chances, kind="stable")
        for own, other in (edges[:2], edges[1::-1]):
            keys = sources[other] * len(sources) + own
            _, firsts, contests = np.unique(keys[order], return_index=True, return_inverse=True)
            leader = order[firsts][contests]
            leading = self.labels[other[order]] == self.labels[other[leader]]
            second = np.full(len(firsts), -1)
            beaten, places = np.unique(contests[~leading], return_index=True)
            second[beaten] = order[~leading][places]
            rival = np.empty_like(order)
            rival[order] = np.where(leading, second[contests], leader)
            better = (rival >= 0) & (chances[rival] > best)
            rivals[better], best[better] = other[rival[better]], chances[rival[better]]
        return rivals, best

    @cached_property
    def tied(self) -> Bools:
        """Edges whose record has an equally good rival, so that neither can be preferred."""
        chances = self.link_probability
        return (chances > 0.05) & (np.abs(chances - self.runner_up[1]) < 1e-6)

    def doubtful(self, low: float, high: float) -> Bools:
        """The edges with a link probability in this range."""
        return (self.link_probability >= low) & (self.link_probability <= high)

    @property
    def clusters(self) -> Result:
        return _after(self.records, self.cluster_ids, self.threshold, self.confidence)


def labelled(records: Records, labels: Rows, threshold: float) -> Result:
    """The input rows in their order, after a `cluster_id` that is the cluster's least key."""
    return _after(records, records.labels.take(from_numpy(labels)), threshold)


def _after(
    records: Records, ids: pa.Array, threshold: float, confidence: Floats | None = None
) -> Result:
    columns = {"cluster_id": ids.take(from_numpy(records.in_input_order(np.arange(len(ids)))))}
    if confidence is not None:
        columns["confidence"] = from_numpy(records.in_input_order(confidence).round(4))
    table = records.given
    for at, (name, values) in enumerate(columns.items()):
        table = free_name(table, name).add_column(at, name, values)
    return Result.of(table.replace_schema_metadata({CLUSTERED_AT_KEY: repr(threshold)}))


def least_useful_weight(job: AnyJob) -> float:
    """Pairs below this cannot matter to `resolve`, even where most records have a partner."""
    settings, sizes = job.settings, job.source_sizes
    least = min(LEAST_WEIGHT, to_weight(max(settings.threshold_match_probability, 1e-6)))
    matches = settings.probability_two_random_records_match * job.possible_pairs
    spare = np.clip(1 - matches / np.maximum(sizes, 1), LEAST_UNPARTNERED, 1)
    gain = -float(np.log2(np.sort(spare)[: min(len(job.duplicate_free), 2)]).sum())
    return math.floor(least - gain)


def unconstrained(job: Job) -> Constraints:
    """No constraints but those of the duplicate-free tables."""
    marks = source_marks(job.records.source_codes, job.duplicate_free)
    return Constraints.none(len(job.records))._replace(marks=marks)


def resolve(
    job: Job,
    edges: Edges,
    threshold: float,
    clusterer: Clusterer,
    constraints: Constraints | None = None,
    rivals: Rivals | None = None,
) -> Resolution:
    """Whoever resolves only a part of the records gives `rivals` that know of the rest."""
    records, free, scoring = job.records, job.duplicate_free, job.scoring
    constraints = constraints or unconstrained(job)
    shared = edges
    if free:
        rivals = rivals or Rivals(records.source_codes, free, edges.left, edges.right)
        forced = np.isin(pair_keys(edges.left, edges.right), pair_keys(*constraints.must_link))
        weights = np.where(forced, SETTLED_WEIGHT, edges.weight)
        weights[constraints.bar(edges.left, edges.right)] = -SETTLED_WEIGHT
        chances = rivals.probabilities(weights).clip(1e-18, 1 - 1e-15)
        shared = Edges(edges.left, edges.right, np.log2(chances / (1 - chances)))
    if clusterer == "components":
        passing = shared.where(shared.weight >= to_weight(threshold))
        passing = passing.where(np.lexsort((passing.right, passing.left, -passing.weight)))
        labels, _ = constraints.follow(*map(np.append, constraints.must_link, passing[:2]))
        return Resolution(records, edges, labels, to_probability(shared.weight), threshold)

    def score(left: Rows, right: Rows) -> Floats:
        parts = job.workspace.score(scoring, Listed(left, right), -math.inf, "Clustering")
        found = Scored.concat(parts, len(scoring.weights))
        # An engine may answer in any order.
        order = np.lexsort((found.right, found.left))
        weights = np.empty(len(left))
        weights[np.lexsort((right, left))] = found.weight[order]
        return weights

    return Resolution(
        records, edges, *entities(records.hashes, shared, score, threshold, constraints), threshold
    )
