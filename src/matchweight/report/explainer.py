"""Why a run put two records together, or did not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.evaluation.pairs import compared
from matchweight.explain.layout import Layout
from matchweight.explain.waterfall import Waterfall, percent, waterfalls
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import Resolution
from matchweight.metrics.groups import Integers
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import to_weight
from matchweight.plan.joins import joins_of
from matchweight.plan.pairs import Scored
from matchweight.report.explanation import Explanation, Reason
from matchweight.report.graph import PairGraph
from matchweight.tables.records import Records, Source

# A comparison is worth naming from this weight, and this many are named on either side.
TELLING, MOST_NAMED = 0.5, 3
# Of two large clusters, this many records of each are searched for the worst pair.
MOST_SEARCHED = 20
_WHY: dict[Reason, str] = {
    "matched": "",
    "weak": "",
    "joined": "Other records of their cluster join them.",
    "unrivalled": "The evidence is thin, but no other record is a likelier partner for either.",
    "not_blocked": "They would match, but no blocking rule made the pair, so it was never scored.",
    "not_kept": "They would match, but the pair is not among those that were clustered.",
    "rival": "They could match, but a table holds each entity once, and another record competes.",
    "split": "They match as a pair, but the other records of their clusters do not.",
    "constraint": "A review decision or a constraint overrules the evidence.",
}


class Explainer:
    def __init__(self, job: Job, scored: Scored, resolution: Resolution) -> None:
        self.job, self.scored, self.resolution = job, scored, resolution
        self.layout, self.graph = Layout(job), PairGraph(resolution)

    def explain(self, left: Any, right: Any, *, hide_values: bool = False) -> Explanation:
        """Any two records, each named by its id, as "table:id", or as (table, id)."""
        layout = self.layout
        a, b = layout.find([left, right])
        found = self.of_rows(a, b)
        if found.link_probability is None and found.reason in ("weak", "joined", "not_blocked"):
            made = self._is_blocked(a, b)
            if made is False and found.reason != "not_blocked":
                found = replace(found, why=f"{found.why} No blocking rule made the pair.")
            elif made and found.reason == "not_blocked":
                found = replace(found, reason="not_kept", why=_WHY["not_kept"])
        if hide_values:
            return found
        return replace(found, waterfall=found.waterfall.with_values(layout, *layout.values([a, b])))

    def of_rows(self, a: int, b: int) -> Explanation:
        """Any pair, with no values, naming the records that decided it."""
        if a == b:
            raise MatchweightError("That is one record twice. Give two different records.")
        (found,) = self.of_pairs(np.array([a]), np.array([b]))
        detail = {"joined": self._joined, "rival": self._rival, "split": self._split}
        if found.reason not in detail:
            return found
        reason, why, others = detail[found.reason](a, b, found)
        return replace(found, reason=reason, why=why, others=tuple(self.layout.names(others)))

    def of_pairs(self, left: Integers, right: Integers) -> list[Explanation]:
        """Distinct pairs, with no values and without naming any other record."""
        edges = self.graph.edges(left, right)
        kept = edges >= 0
        parts = [self.scored.where(edges[kept])]
        if not kept.all():
            parts.append(compared(self.job, left[~kept], right[~kept]))
        scored = Scored.concat(parts, len(self.scored.levels))
        falls = waterfalls(self.job, scored.where(np.argsort(np.argsort(~kept, kind="stable"))))
        for at in np.flatnonzero(kept):
            chance = float(self.resolution.link_probability[edges[at]])
            falls[at] = replace(falls[at], link_probability=chance)
        rows = left.tolist(), right.tolist()
        return list(map(self._explained, *rows, *map(self.layout.names, rows), falls))

    def _explained(self, a: int, b: int, left: str, right: str, fall: Waterfall) -> Explanation:
        linked = bool(self.graph.labels[a] == self.graph.labels[b])
        passes = fall.match_probability >= self.resolution.threshold
        chance = fall.link_probability
        reason: Reason
        if linked and passes:
            reason = "matched"
        elif linked and self.graph.size_of(a) > 2 and chance != 1:
            reason = "joined"
        elif linked:
            is_won = self.job.duplicate_free and chance not in (1, None)
            reason = "unrivalled" if is_won else "constraint"
        elif not passes:
            reason = "weak"
        elif self._rivals(a, b) or (self.job.duplicate_free and self._alone(a, b) and chance):
            reason = "rival"
        else:
            reason = "not_blocked" if chance is None else "split" if chance else "constraint"
        why = _WHY[reason] or balance(fall, linked)
        return Explanation(left, right, linked, reason, why, fall)

    def _alone(self, a: int, b: int) -> bool:
        return self.graph.size_of(a) == self.graph.size_of(b) == 1

    def _rivals(self, a: int, b: int) -> list[tuple[int, int]]:
        """Records of one duplicate-free table, from the cluster of `a` and from that of `b`."""
        if not (free := self.job.duplicate_free):
            return []
        sources, sides = self.job.records.source_codes, map(self.graph.members, (a, b))
        ours, theirs = (dict(zip(sources[s].tolist(), s.tolist(), strict=True)) for s in sides)
        return [(ours[each], theirs[each]) for each in free if each in ours and each in theirs]

    def _rival(self, a: int, b: int, _: Explanation) -> tuple[Reason, str, list[int]]:
        graph, records = self.graph, self.job.records
        clashes = self._rivals(a, b)
        if (a, b) in clashes:
            table = records.sources[records.source_codes[a]]
            return "constraint", f"Both are in {table}, which holds each entity once.", []
        won = [(b, y) for x, y in clashes if x == a] + [(a, x) for x, y in clashes if y == b]
        if won:
            own, rival = self.layout.names(won[0])
            table = records.sources[records.source_codes[won[0][1]]]
            why = f"A rival won: {own} is linked to {rival}, and {table} holds each entity once."
            return "rival", why, [won[0][1]]
        if clashes:
            x, y = self.layout.names(clashes[0])
            why = f"That would join {x} and {y}, whose table holds each entity once."
            return "rival", why, list(clashes[0])
        edges = np.setxor1d(graph.touching(a), graph.touching(b))
        if not len(edges):
            return "constraint", _WHY["constraint"], []
        best = edges[np.argmax(self.scored.weight[edges])]
        (other,) = {int(graph.left[best]), int(graph.right[best])} - {a, b}
        why = f"Rivals such as {self.layout.names([other])[0]} compete for the same record."
        return "rival", why, [other]

    def _joined(self, a: int, b: int, found: Explanation) -> tuple[Reason, str, list[int]]:
        graph, weights = self.graph, self.scored.weight
        edges = np.setdiff1d(graph.inside(a), graph.edges(np.array([a]), np.array([b])))
        strong = edges[weights[edges] >= to_weight(self.resolution.threshold)]
        through = graph.path(a, b, strong) or graph.path(a, b, edges)
        if not through:
            return "constraint", _WHY["constraint"], []
        chain = ", then ".join(self.layout.names(through))
        alone = percent(found.match_probability)
        return "joined", f"They are joined through {chain}. Alone, the pair is {alone}.", through

    def _split(self, a: int, b: int, _: Explanation) -> tuple[Reason, str, list[int]]:
        ours, theirs = (self.graph.around(row, MOST_SEARCHED) for row in (a, b))
        scored = compared(self.job, np.repeat(ours, len(theirs)), np.tile(theirs, len(ours)))
        worst = scored.where(np.argmin(scored.weight, keepdims=True))
        (fall,), rows = waterfalls(self.job, worst), [int(worst.left[0]), int(worst.right[0])]
        if fall.match_probability >= self.resolution.threshold:
            return "split", "They match as a pair, but their clusters are not alike enough.", []
        x, y = self.layout.names(rows)
        against = _listed(_telling(fall, -1))
        why = (
            f"They match as a pair, but clustering split them: that would also join {x} and {y}, "
            f"which {f'differ in {against}' if against else 'have too little in common'}."
        )
        return "split", why, [row for row in rows if row not in (a, b)]

    def _is_blocked(self, a: int, b: int) -> bool | None:
        """Whether a rule makes the pair, or None if that depends on other records."""
        job, rules = self.job, self.job.settings.rules
        if job.settings.link_type == "link_only" and len({*job.records.source_codes[[a, b]]}) == 1:
            return False
        if not rules:
            return True
        if any(join.neighbours for rule in rules for join in joins_of(rule)):
            return None
        rows = np.array(sorted([a, b]), np.uint32)
        names = dict.fromkeys([*job.records.key_columns, *(n for r in rules for n in r.columns)])
        table = pa.table({name: job.records.take(name, rows) for name in names})
        source = job.settings.source_dataset_column_name
        records = Records([Source(table)], job.records.id_column, source, source in names)
        settings = SettingsCreator("dedupe_only", [], list(rules))
        return any(Job.on(records, None, settings, job.engine).workspace.count_pairs(rules))


def balance(fall: Waterfall, matches: bool) -> str:
    """What counted most, in a sentence."""
    support, against = (_listed(_telling(fall, sign)) for sign in (1, -1))
    if matches:
        if not support:
            return "Little speaks for a match, but matches are common in these records."
        return f"Mostly because of {support}{against and f', despite {against}'}."
    if against:
        return f"They differ in {against}{support and f'. Agreeing in {support} is not enough'}."
    return f"There is too little to go on{support and f': only {support}'}."


def _telling(fall: Waterfall, sign: int) -> list[str]:
    """The comparisons that agree and count most for a match, or differ and count most against."""
    bars = [
        bar
        for bar in fall.bars
        if (bar.agreement != "Different" if sign > 0 else not bar.is_closest)
    ]
    bars = sorted(bars, key=lambda bar: -sign * bar.weight)[:MOST_NAMED]
    return [bar.comparison for bar in bars if sign * bar.weight >= TELLING]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
