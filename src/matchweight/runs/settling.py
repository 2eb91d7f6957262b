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
from matchweight.runs.decisions import Standing
from matchweight.runs.ledger import NO_ID
from matchweight.runs.restraints import Verdicts, restrain, verdicts_of
from matchweight.runs.state import Conflicts, State, places_of, renumbered, threads_of
from matchweight.runs.stored import Stored


def rearranged(
    state: State, records: Stored, origins: Longs, stale: Longs
) -> tuple[State, Bools, Bools]:
    """The state for these records, which were at `origins`, less the pairs of `stale` old places.

    Also gives the records that must be paired again, and those whose entity may have to change.
    """
    if not len(stale) and (origins[: len(state.records)] >= 0).all():  # only added to, at the end
        nobody = np.zeros(len(records), np.bool_)
        return (
            replace(state, records=records, members=state.members.take(origins)),
            nobody,
            nobody.copy(),
        )
    members, scored, gone = state.members, state.scored, np.zeros(len(state.records), np.bool_)
    gone[stale] = True
    lost = gone[scored.left] | gone[scored.right]
    touched, orphaned = np.isin(members.entity, members.entity[stale]), np.zeros_like(gone)
    conflicts = state.conflicts
    for end in (scored.left[lost], scored.right[lost]):
        touched[end] = True
    for keys in members.keys[len(members.keys) - len(state.options.must_link_on) :]:
        touched |= holders(keys, keys[stale])
    if members.pinned[stale].any():  # a must-link that gave way may now hold
        touched |= members.pinned
    # Copies of a row are paired with that row alone, and need another if it goes.
    orphaned[scored.right[lost & (scored.rule == len(state.settings.rules))]] = True
    places = np.zeros(len(gone), np.uint32)
    places[origins[origins >= 0]] = np.flatnonzero(origins >= 0)
    conflicts = conflicts.where(~(gone[conflicts.left] | gone[conflicts.right]))
    state = replace(
        state,
        records=records,
        members=members.take(origins),
        scored=renumbered(scored.where(~lost) if lost.any() else scored, places),
        link_probability=state.link_probability[~lost],
        conflicts=conflicts._replace(left=places[conflicts.left], right=places[conflicts.right]),
    )
    return state, np.append(orphaned, False)[origins], np.append(touched, False)[origins]


def settle(
    state: State, fresh: Bools, touched: Bools, standing: Standing, whole: Job | None = None
) -> tuple[State, Job | None]:
    """Pair the `fresh` records, and cluster around them, the `touched` and any new decisions.

    `whole` is a job on all of the records, if there is one to hand. One that is made is given back.
    """
    verdicts = verdicts_of(state, standing)
    touched = touched | fresh
    if standing.last != state.applied:
        touched |= state.members.pinned | _pinned(state, verdicts)
    state = replace(state, applied=standing.last)
    if not touched.any():
        return state, whole
    groups = _groups(state, verdicts)
    places = np.flatnonzero(_spread(groups, touched | _candidates(state, fresh) | bool(whole)))
    part = state.records.at(places)
    job = whole or state.job(part.in_key_order(), audited=part is state.records)
    places = places[places_of(job.records)]
    if fresh.any() and state.settings.comparisons:
        state, new = _paired(state, job, places, fresh)
        groups = components(len(groups), [_edges(np.arange(len(groups)), groups), _edges(*new[:2])])
        verdicts = verdicts_of(state, standing)
    state = _clustered(state, job, places, _spread(groups, touched), verdicts)
    return state, job if len(places) == len(fresh) else None


def _groups(state: State, verdicts: Verdicts) -> Rows:
    """Records that can bear on each other: by a pair, a decision, a rule or an entity."""
    members, places = state.members, np.arange(len(state.records))
    edges = [_edges(state.scored.left, state.scored.right), _edges(verdicts.left, verdicts.right)]
    rules = members.keys[len(members.keys) - len(state.options.must_link_on) :]
    for values in (
        members.entity,
        *((np.unique_inverse(keys)[1] + 1) * (keys != 0) for keys in rules),
    ):
        some = np.zeros(values.max(initial=0) + 1, np.int64)
        some[values] = places
        edges.append(_edges(places, np.where(values == NO_ID, places, some[values])))
    return components(len(places), edges)


def _candidates(state: State, fresh: Bools) -> Bools:
    """The records that share a key with a fresh one, or all if the rules go by more than keys."""
    keys = state.members.keys[: len(state.members.keys) - len(state.options.must_link_on)]
    found = np.full(len(fresh), fresh.any() and not keys)
    for each in keys if fresh.any() else ():
        found |= holders(each, each[fresh])
    return found


def _paired(state: State, job: Job, places: Longs, fresh: Bools) -> tuple[State, Scored]:
    kept = ~(fresh[state.scored.left] | fresh[state.scored.right])
    count, least = len(state.settings.comparisons), least_useful_weight(state.outline)
    parts = scored_pairs(job, least, None if fresh.all() else fresh[places])
    new = renumbered(Scored.concat(parts, count), places)
    scored = Scored.concat([state.scored if kept.all() else state.scored.where(kept), new], count)
    chances = np.append(state.link_probability[kept], np.zeros(len(new.left)))
    return replace(state, scored=scored, link_probability=chances), new


def _clustered(state: State, job: Job, places: Longs, region: Bools, verdicts: Verdicts) -> State:
    """`places` are those of the job's rows. The `region` is whole groups among them."""
    scored, members, settings = state.scored, state.members, state.settings
    rows = np.zeros(len(region), np.uint32)
    rows[places] = np.arange(len(places))
    inside, own = np.flatnonzero(region[scored.left]), verdicts.where(region[verdicts.left])
    edges = Edges(rows[scored.left[inside]], rows[scored.right[inside]], scored.weight[inside])
    constraints, found = restrain(
        state, job, own._replace(left=rows[own.left], right=rows[own.right])
    )
    rivals = _Everywhere(state, inside) if job.duplicate_free else None
    threshold = settings.threshold_match_probability
    resolution = resolve(job, edges, threshold, settings.clusterer, constraints, rivals)

    changed = np.flatnonzero(region)
    entity, chances = members.entity.copy(), state.link_probability.copy()
    entity[changed], ledger = state.ledger.renumber(
        entity[changed], resolution.labels[rows[changed]]
    )
    chances[inside] = resolution.link_probability
    arrival, threads = members.arrival[places], threads_of(job.engine)
    chosen = merging.choose(job, resolution.labels, arrival, places, state.options.keep, threads)
    chosen = {
        name: np.where(region, each[rows], members.chosen.get(name, False))
        for name, each in chosen.items()
    }
    left, right = (places[end].astype(np.uint32) for end in found[:2])
    found = found._replace(left=left, right=right).where(region[left])
    earlier = state.conflicts.where(~region[state.conflicts.left])
    return replace(
        state,
        members=members._replace(entity=entity, chosen=chosen, pinned=_pinned(state, verdicts)),
        link_probability=chances,
        conflicts=Conflicts(*map(np.concatenate, zip(earlier, found, strict=True))),
        ledger=ledger,
    )


class _Everywhere(Rivals):
    """Rivals for some of a run's pairs, which count the partners found among all of them."""

    def __init__(self, state: State, inside: Longs) -> None:
        super().__init__(
            state.records.source_codes, state.outline.duplicate_free, *state.scored[:2]
        )
        self._weights, self._inside = state.scored.weight.copy(), inside

    def probabilities(self, weights: Floats, rounds: int = 40) -> Floats:
        self._weights[self._inside] = weights
        return super().probabilities(self._weights, rounds)[self._inside]


def _pinned(state: State, verdicts: Verdicts) -> Bools:
    pinned = np.zeros(len(state.records), np.bool_)
    pinned[verdicts.left] = pinned[verdicts.right] = True
    return pinned


def _spread(groups: Rows, chosen: Bools) -> Bools:
    reached = np.zeros(len(groups), np.bool_)
    reached[groups[chosen]] = True
    return reached[groups]


def _edges(left: np.ndarray, right: np.ndarray) -> Edges:
    return Edges(left.astype(np.uint32), right.astype(np.uint32), np.zeros(len(left)))
