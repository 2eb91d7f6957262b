"""Blocking rules that catch as many matches as a budget of pairs allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matchweight.auto.columns import sample_rows
from matchweight.blocking_rule_library import block_on
from matchweight.kernel.compiling import Bools, Codes, Rows
from matchweight.kernel.hashing import combine
from matchweight.kinds.kind import Field
from matchweight.linkage.job import Job
from matchweight.model.column_expression import ColumnExpression
from matchweight.model.expressions import fill
from matchweight.model.rules import Rule
from matchweight.plan.pairs import DEFAULT_SEED

SAMPLE_ROWS, MOST_MATCHES = 20_000, 10_000
MOST_FIELDS = 10
MOST_KEYS, MOST_RULES, BEAM = 4, 16, 200
# Each rule costs a pass over the records, which is priced as this share of the budget.
RULE_PRICE = 1 / 50
LEAST_GAIN = 2e-4
# Matches that the first rules missed are unknown, so invented ones keep this share of the weight.
INVENTED_SHARE = 0.15


@dataclass(frozen=True)
class RuleReport:
    """The pairs that a rule adds to those before it, and the share of matches that it picks."""

    rule: str
    pairs: int
    estimated_recall: float


class BlockingKey(NamedTuple):
    """A value to block on, from the field with this number.

    Its expected recall is exact_share + (1 - exact_share) * recall_otherwise: the matches that
    agree on the whole field, and then those of the rest that still agree on this key.
    """

    field: int
    value: ColumnExpression
    exact_share: float
    recall_otherwise: float


def blocking_keys(fields: Sequence[Field]) -> list[BlockingKey]:
    """The keys of the most informative fields."""
    usable = [each for each in fields if any(each.kind.keys(each)) and each.column.bits > 0.5]
    keys = []
    for at, field in enumerate(sorted(usable, key=lambda each: -each.column.bits)[:MOST_FIELDS]):
        parts = {part: ColumnExpression(name).tree for part, name in field.parts.items()}
        parts |= {"x": field.value.tree} | ({"other": field.other.tree} if field.other else {})
        for template, recall in field.kind.keys(field):
            value = ColumnExpression.of(fill(template, **parts))
            keys.append(BlockingKey(at, value, field.kind.exact_share, recall))
    return keys


class _Option(NamedTuple):
    keys: tuple[int, ...]
    pairs: float


class RuleChooser:
    """Greedy set cover over conjunctions of keys, costed on a sample of the records.

    Each step takes the rule with the greatest (share of matches that it newly covers) / (its pairs
    + RULE_PRICE * budget), as in Chvatal (1979), "A greedy heuristic for the set-covering problem".
    """

    def __init__(self, job: Job, keys: Sequence[BlockingKey], budget: int) -> None:
        self._job, self._keys, self._budget = job, keys, budget
        self._codes = [job.workspace.codes(key.value.text) for key in keys]
        self._rows = sample_rows(job.records, SAMPLE_ROWS)
        self._sources = job.records.source_codes[self._rows]
        self._invented = self._invent()
        self._options = self._search()

    def choose(
        self, share: float = 1, matches: tuple[Rows, Rows] | None = None
    ) -> dict[Rule, float]:
        """Rules within this share of the budget, each with its estimated recall."""
        agree, importance = self._invented, np.full(MOST_MATCHES, 1 / MOST_MATCHES)
        if matches is not None and len(matches[0]) and self._keys:
            left, right = (rows[:: len(rows) // MOST_MATCHES + 1] for rows in matches)
            found = np.array([(c[left] == c[right]) & (c[left] >= 0) for c in self._codes])
            agree = np.hstack([agree, found])
            importance = np.append(
                importance * INVENTED_SHARE, np.full(len(left), (1 - INVENTED_SHARE) / len(left))
            )
        covers = np.array(
            [agree[list(o.keys)].all(axis=0) for o in self._options], np.float32
        ).reshape(-1, len(importance))
        costs = np.array([option.pairs for option in self._options])
        missed, spare = importance.astype(np.float32), share * self._budget
        rules: dict[Rule, float] = {}
        while len(rules) < MOST_RULES and len(costs):
            gains = (covers @ missed).round(5) * (costs <= spare)
            best = int(np.argmax(gains / (costs + RULE_PRICE * share * self._budget)))
            if gains[best] < LEAST_GAIN:
                break
            rule = block_on(*(self._keys[at].value for at in self._options[best].keys))
            rules[rule] = float(covers[best] @ importance)
            missed, spare = missed * (1 - covers[best]), spare - costs[best]
        return rules

    def _invent(self) -> Bools:
        """Which keys some invented matches agree on, with values missing as they are here."""
        random = np.random.default_rng(DEFAULT_SEED)
        left, right = random.choice(self._rows, (2, MOST_MATCHES))
        luck = random.random((len(self._keys), MOST_MATCHES))
        agree = np.zeros(luck.shape, np.bool_)
        for at, (key, codes) in enumerate(zip(self._keys, self._codes, strict=True)):
            kept = (luck[key.field] < key.exact_share) | (
                random.random(MOST_MATCHES) < key.recall_otherwise
            )
            agree[at] = kept & (codes[left] >= 0) & (codes[right] >= 0)
        return agree

    def _search(self) -> list[_Option]:
        """Affordable conjunctions. One is narrowed by a further key only while it is costly."""
        sampled = [codes[self._rows] for codes in self._codes]
        options = []
        costly: dict[tuple[int, ...], Codes] = {(): np.zeros(len(self._rows), np.int32)}
        for _ in range(MOST_KEYS):
            wider = {
                tuple(sorted((*keys, at))): (codes, at)
                for keys, codes in costly.items()
                for at, key in enumerate(self._keys)
                if all(self._keys[held].field != key.field for held in keys)
            }
            recall = {keys: self._invented[list(keys)].all(axis=0).mean() for keys in wider}
            costly = {}
            for keys in self._most_promising(recall):
                codes, size = combine(wider[keys][0], sampled[wider[keys][1]])
                pairs = self._pairs(codes, size)
                if pairs <= self._budget:
                    options.append(_Option(keys, pairs))
                if pairs > RULE_PRICE * self._budget * 2:
                    costly[keys] = codes
        return options

    def _most_promising(self, recall: dict[tuple[int, ...], float]) -> list[tuple[int, ...]]:
        """The conjunctions worth costing: the best by log2(recall) - (bits still to cut) / 6.

        A key cuts log2(all pairs / its pairs) bits, and the aim is a tenth of the budget.
        """
        narrowing = [
            np.log2(self._job.possible_pairs / (self._single(at) + 1))
            for at in range(len(self._keys))
        ]
        needed = np.log2(max(self._job.possible_pairs / (self._budget / 10), 1))

        def promise(keys: tuple[int, ...]) -> float:
            short = max(needed - sum(narrowing[at] for at in keys), 0)
            return float(np.log2(recall[keys] + 1e-9) - short / 6)

        return sorted(recall, key=promise, reverse=True)[:BEAM]

    def _single(self, at: int) -> float:
        codes = self._codes[at][self._rows]
        return self._pairs(*combine(codes, codes))

    def _pairs(self, codes: Codes, size: int) -> float:
        """How many of all pairs share a key: those in the sample * (records / sampled)^2."""
        present = codes >= 0
        sizes = np.bincount(codes[present], minlength=size) * 1.0
        within = sizes
        if self._job.settings.link_type == "link_only":
            within = np.bincount(self._sources[present] * size + codes[present]) ** 2.0
        scale = len(self._job.records) / len(self._rows)
        return float((sizes @ sizes - within.sum()) / 2 * scale**2)
