"""Bringing pairs and entities up to date, with no work on what a change cannot have reached.

Clustering never looks beyond a connected component of the kept pairs, so doing again just the
components that were touched gives what doing them all would.
"""

from dataclasses import replace

import numpy as np

from matchweight.clustering.components import Edges, components
from matchweight.clustering.rivals import Rivals
from matchweight.engines.local.lookup import holders
from matchweight.kernel.compiling import Bools, Floats, Longs, Rows
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import least_useful_weight, resolve
from matchweight.linkage.scoring import scored_pairs
from matchweight.plan.pairs import Scored
from matchweight.runs import merging
from matchweight.runs.constraints import Verdicts, constrain, verdicts_of
from matchweight.runs.decisions import StandingDecisions
from matchweight.runs.ledger import NO_ID
from matchweight.runs.snapshot import Conflicts, Snapshot, places_of, renumbered, threads_of
from matchweight.runs.stored import Stored


def rearranged(
    snapshot: Snapshot, records: Stored, origins: Longs, stale: Longs
) -> tuple[Snapshot, Bools, Bools]:
    """A snapshot of these records, which were at `origins`, less the pairs of `stale` places.

    Also gives the records that must be paired again, and those whose entity may have to change.
    """
    if (
        not len(stale) and (origins[: len(snapshot.records)] >= 0).all()
    ):  # only added to, at the end
        nobody = np.zeros(len(records), np.bool_)
        return (
            replace(snapshot, records=records, members=snapshot.members.take(origins)),
            nobody,
            nobody.copy(),
        )
    members, scored, gone = (
        snapshot.members,
        snapshot.scored,
        np.zeros(len(snapshot.records), np.bool_),
    )
    gone[stale] = True
    lost = gone[scored.left] | gone[scored.right]
    touched, orphaned = np.isin(members.entity, members.entity[stale]), np.zeros_like(gone)
    conflicts = snapshot.conflicts
    for end in (scored.left[lost], scored.right[lost]):
        touched[end] = True
    for keys in members.keys[len(members.keys) - len(snapshot.options.must_link_on) :]:
        touched |= holders(keys, keys[stale])
    if members.pinned[stale].any():  # a must-link that gave way may now hold
        touched |= members.pinned
    # Copies of a row are paired with that row alone, and need another if it goes.
    orphaned[scored.right[lost & (scored.rule == len(snapshot.settings.rules))]] = True
    places = np.zeros(len(gone), np.uint32)
    places[origins[origins >= 0]] = np.flatnonzero(origins >= 0)
    conflicts = conflicts.where(~(gone[conflicts.left] | gone[conflicts.right]))
    snapshot = replace(
        snapshot,
        records=records,
        members=members.take(origins),
        scored=renumbered(scored.where(~lost) if lost.any() else scored, places),
        link_probability=snapshot.link_probability[~lost],
        conflicts=conflicts._replace(left=places[conflicts.left], right=places[conflicts.right]),
    )
    return snapshot, np.append(orphaned, False)[origins], np.append(touched, False)[origins]


def settle(
    snapshot: Snapshot,
    fresh: Bools,
    touched: Bools,
    standing: StandingDecisions,
    whole: Job | None = None,
) -> tuple[Snapshot, Job | None]:
    """Pair the `fresh` records, and cluster around them, the `touched` and any new decisions.

    `whole` is a job on all of the records, if there is one to hand. One that is made is given back.
    """
    verdicts = verdicts_of(snapshot, standing)
    touched = touched | fresh
    if standing.last != snapshot.applied:
        touched |= snapshot.members.pinned | _pinned(snapshot, verdicts)
    snapshot = replace(snapshot, applied=standing.last)
    if not touched.any():
        return snapshot, whole
    groups = _groups(snapshot, verdicts)
    places = np.flatnonzero(_spread(groups, touched | _candidates(snapshot, fresh) | bool(whole)))
    part = snapshot.records.at(places)
    job = whole or snapshot.job(part.in_key_order(), audited=part is snapshot.records)
    places = places[places_of(job.records)]
    if fresh.any() and snapshot.settings.comparisons:
        snapshot, new = _paired(snapshot, job, places, fresh)
        groups = components(len(groups), [_edges(np.arange(len(groups)), groups), _edges(*new[:2])])
        verdicts = verdicts_of(snapshot, standing)
    snapshot = _clustered(snapshot, job, places, _spread(groups, touched), verdicts)
    return snapshot, job if len(places) == len(fresh) else None


def _groups(snapshot: Snapshot, verdicts: Verdicts) -> Rows:
    """Records that can bear on each other: by a pair, a decision, a rule or an entity."""
    members, places = snapshot.members, np.arange(len(snapshot.records))
    edges = [
        _edges(snapshot.scored.left, snapshot.scored.right),
        _edges(verdicts.left, verdicts.right),
    ]
    rules = members.keys[len(members.keys) - len(snapshot.options.must_link_on) :]
    for values in (
        members.entity,
        *((np.unique_inverse(keys)[1] + 1) * (keys != 0) for keys in rules),
    ):
        some = np.zeros(values.max(initial=0) + 1, np.int64)
        some[values] = places
        edges.append(_edges(places, np.where(values == NO_ID, places, some[values])))
    return components(len(places), edges)


def _candidates(snapshot: Snapshot, fresh: Bools) -> Bools:
    """The records that share a key with a fresh one, or all if the rules go by more than keys."""
    keys = snapshot.members.keys[: len(snapshot.members.keys) - len(snapshot.options.must_link_on)]
    found = np.full(len(fresh), fresh.any() and not keys)
    for each in keys if fresh.any() else ():
        found |= holders(each, each[fresh])
    return found


def _paired(snapshot: Snapshot, job: Job, places: Longs, fresh: Bools) -> tuple[Snapshot, Scored]:
    kept = ~(fresh[snapshot.scored.left] | fresh[snapshot.scored.right])
    count, least = len(snapshot.settings.comparisons), least_useful_weight(snapshot.outline)
    parts = scored_pairs(job, least, None if fresh.all() else fresh[places])
    new = renumbered(Scored.concat(parts, count), places)
    scored = Scored.concat(
        [snapshot.scored if kept.all() else snapshot.scored.where(kept), new], count
    )
    chances = np.append(snapshot.link_probability[kept], np.zeros(len(new.left)))
    return replace(snapshot, scored=scored, link_probability=chances), new


def _clustered(
    snapshot: Snapshot, job: Job, places: Longs, region: Bools, verdicts: Verdicts
) -> Snapshot:
    """`places` are those of the job's rows. The `region` is whole groups among them."""
    scored, members, settings = snapshot.scored, snapshot.members, snapshot.settings
    rows = np.zeros(len(region), np.uint32)
    rows[places] = np.arange(len(places))
    inside, own = np.flatnonzero(region[scored.left]), verdicts.where(region[verdicts.left])
    edges = Edges(rows[scored.left[inside]], rows[scored.right[inside]], scored.weight[inside])
    constraints, found = constrain(
        snapshot, job, own._replace(left=rows[own.left], right=rows[own.right])
    )
    rivals = _Everywhere(snapshot, inside) if job.duplicate_free else None
    threshold = settings.threshold_match_probability
    resolution = resolve(job, edges, threshold, settings.clusterer, constraints, rivals)

    changed = np.flatnonzero(region)
    entity, chances = members.entity.copy(), snapshot.link_probability.copy()
    entity[changed], ledger = snapshot.ledger.renumber(
        entity[changed], resolution.labels[rows[changed]]
    )
    chances[inside] = resolution.link_probability
    arrival, threads = members.arrival[places], threads_of(job.engine)
    chosen = merging.choose(job, resolution.labels, arrival, places, snapshot.options.keep, threads)
    chosen = {
        name: np.where(region, each[rows], members.chosen.get(name, False))
        for name, each in chosen.items()
    }
    left, right = (places[end].astype(np.uint32) for end in found[:2])
    found = found._replace(left=left, right=right).where(region[left])
    earlier = snapshot.conflicts.where(~region[snapshot.conflicts.left])
    return replace(
        snapshot,
        members=members._replace(entity=entity, chosen=chosen, pinned=_pinned(snapshot, verdicts)),
        link_probability=chances,
        conflicts=Conflicts(*map(np.concatenate, zip(earlier, found, strict=True))),
        ledger=ledger,
    )


class _Everywhere(Rivals):
    """Rivals for some of a run's pairs, which count the partners found among all of them."""

    def __init__(self, snapshot: Snapshot, inside: Longs) -> None:
        super().__init__(
            snapshot.records.source_codes, snapshot.outline.duplicate_free, *snapshot.scored[:2]
        )
        self._weights, self._inside = snapshot.scored.weight.copy(), inside

    def probabilities(self, weights: Floats, rounds: int = 40) -> Floats:
        self._weights[self._inside] = weights
        return super().probabilities(self._weights, rounds)[self._inside]


def _pinned(snapshot: Snapshot, verdicts: Verdicts) -> Bools:
    pinned = np.zeros(len(snapshot.records), np.bool_)
    pinned[verdicts.left] = pinned[verdicts.right] = True
    return pinned


def _spread(groups: Rows, chosen: Bools) -> Bools:
    reached = np.zeros(len(groups), np.bool_)
    reached[groups[chosen]] = True
    return reached[groups]


def _edges(left: np.ndarray, right: np.ndarray) -> Edges:
    return Edges(left.astype(np.uint32), right.astype(np.uint32), np.zeros(len(left)))
