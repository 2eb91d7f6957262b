"""Decisions and rules as constraints on clustering.

A cannot-link always holds. A must-link holds unless it would break one, in this order: decisions
on records from the newest back, then decisions on scenarios, then rules.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from matchweight.cleaning.arrays import to_mask
from matchweight.cleaning.validation import passes_scheme
from matchweight.clustering.constraints import KEPT, Constraints
from matchweight.kernel.compiling import Bools, Codes, Longs, Rows
from matchweight.kernel.hashing import number_patterns
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import unconstrained
from matchweight.runs.decisions import Decision, StandingDecisions
from matchweight.runs.snapshot import Conflicts, Snapshot, local, read_rule
from matchweight.tables.arrays import as_text
from matchweight.tables.naming import RecordNames
from matchweight.tables.pair_keys import pair_keys


class Verdicts(NamedTuple):
    """Pairs that were decided, whether they match, and the number of the decision."""

    left: Rows
    right: Rows
    match: Bools
    number: Longs

    def where(self, chosen: Bools) -> "Verdicts":
        return Verdicts._make(values[chosen] for values in self)


def verdicts_of(snapshot: Snapshot, standing: StandingDecisions) -> Verdicts:
    """By place, weightiest first. A decision on a record that is gone is left out."""
    judged = [each for each in standing.pairs().items() if each[1].verdict != "unsure"]
    judged.sort(key=lambda each: -each[1].number)
    keys = [key for pair, _ in judged for key in pair]
    places = RecordNames(snapshot.records).rows_of(keys) if keys else {}
    left, right = np.array([places.get(key, -1) for key in keys], np.int64).reshape(-1, 2).T
    singly = _verdicts(left, right, [decision for _, decision in judged], np.arange(len(judged)))
    singly = singly.where((left >= 0) & (right >= 0))
    scenarios = {
        k: d for k, d in standing.scenarios(snapshot.settings).items() if d.verdict != "unsure"
    }
    if not scenarios:
        return singly
    scored, numbers = snapshot.scored, {name: at for at, name in enumerate(scenarios)}
    codes, firsts = number_patterns(scored.levels)
    lines = zip(snapshot.settings.comparisons, scored.levels[:, firsts], strict=True)
    gammas = zip(*(np.array(each.gammas)[line].tolist() for each, line in lines), strict=True)
    which = np.array([numbers.get(",".join(map(str, each)), -1) for each in gammas], int)[codes]
    pairs = np.flatnonzero(
        (which >= 0) & ~np.isin(pair_keys(*scored[:2]), pair_keys(singly.left, singly.right))
    )
    pairs = pairs[np.argsort(-scored.weight[pairs], kind="stable")]
    wholly = _verdicts(scored.left[pairs], scored.right[pairs], [*scenarios.values()], which[pairs])
    both: Any = zip(singly, wholly, strict=True)
    return Verdicts._make(map(np.concatenate, both))


def constrain(snapshot: Snapshot, job: Job, verdicts: Verdicts) -> tuple[Constraints, Conflicts]:
    """The constraints that can all hold, and the must-links that cannot. All are by row."""
    options, constraints = snapshot.options, unconstrained(job)
    values = [_codes(job, rule) for rule in options.cannot_link_on]
    must, cannot = verdicts.where(verdicts.match), verdicts.where(~verdicts.match)
    chains = [_chain(_codes(job, rule), values) for rule in options.must_link_on]
    left, right = map(np.concatenate, zip(must[:2], *chains, strict=True))
    grid = np.column_stack([constraints.values, *values])
    constraints = constraints._replace(cannot_link=(cannot.left, cannot.right), values=grid)
    reasons = constraints.follow(left, right)[1]
    refused = reasons != KEPT

    def named(numbers: Longs, rules: list[str], at: Longs) -> np.ndarray:
        names = [
            f"decision {numbers[each]}" if each < len(numbers) else rules[each - len(numbers)]
            for each in at.tolist()
        ]
        return np.array(names, object)

    sizes = [1] * len(must.left) + [len(chain[0]) for chain in chains]
    demands = np.repeat(np.arange(len(sizes)), sizes)[refused]
    bans = [f"different {rule}" for rule in options.cannot_link_on]
    conflicts = Conflicts(
        left[refused],
        right[refused],
        named(must.number, [f"same {rule}" for rule in options.must_link_on], demands),
        named(cannot.number, [*bans, "a table with no duplicates"], reasons[refused]),
    )
    return constraints._replace(must_link=(left[~refused], right[~refused])), conflicts


def _verdicts(left: np.ndarray, right: np.ndarray, made: list[Decision], which: Longs) -> Verdicts:
    matches = np.array([each.verdict == "match" for each in made], np.bool_)
    numbers = np.array([each.number for each in made], np.int64)
    return Verdicts(left.astype(np.uint32), right.astype(np.uint32), matches[which], numbers[which])


def _codes(job: Job, rule: str) -> Codes:
    value, scheme = read_rule(job, rule)
    column = local(job).batch.key(value)
    if not scheme:
        return column.codes
    valid = to_mask(passes_scheme(as_text(column.values).cast(pa.string()), scheme))
    return np.where(np.append(valid, False)[column.codes], column.codes, np.int32(-1))


def _chain(codes: Codes, values: list[Codes]) -> tuple[Rows, Rows]:
    """Each row beside the next with its code, in an order that keeps those that can link near."""
    rows = np.lexsort((*values, codes)).astype(np.uint32)
    same = (codes[rows[1:]] == codes[rows[:-1]]) & (codes[rows[1:]] >= 0)
    return rows[:-1][same], rows[1:][same]
