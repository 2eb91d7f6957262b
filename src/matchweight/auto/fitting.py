"""Blocking rules and weights for chosen comparisons, each improved with the help of the other."""

import math

import numpy as np

from matchweight.auto import defaults
from matchweight.auto.blocking import RuleChooser, RuleReport, blocking_keys
from matchweight.auto.rationale import Overrides, Rationale
from matchweight.blocking_rule_library import nearest_neighbours
from matchweight.clustering.components import Edges
from matchweight.clustering.entities import LEAST_WEIGHT
from matchweight.errors import MatchweightError
from matchweight.kinds.kind import Field, Kind
from matchweight.linkage.job import Job
from matchweight.linkage.joint_training import JointFit, Labels, train_jointly
from matchweight.linkage.resolution import least_useful_weight
from matchweight.model.comparisons import Comparison
from matchweight.model.rules import Rule
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import Blocked
from matchweight.tables.pair_keys import pair_keys

FEWEST_ROWS = 40
PAIRS_PER_ROW, LEAST_BUDGET = 50, 200_000
# The first rules need only find enough matches to learn from.
FIRST_SHARE = 0.3
# Beyond this many rows neighbours cost more than keys do, so only tables of text use them.
NEIGHBOUR_ROWS = 200_000
NEIGHBOURS, LINK_NEIGHBOURS = 25, 10

# A threshold that changes the weight by no more than this many bits is not worth a level.
LEAST_STEP = 0.7


def fit(
    job: Job, fields: list[Field], overrides: Overrides, rationale: Rationale, labels: Labels | None
) -> None:
    settings, count = job.settings, len(job.records)
    budget = overrides.pair_budget or max(PAIRS_PER_ROW * count, LEAST_BUDGET)
    near = [] if overrides.keys_only else _neighbours(job, fields, budget)
    near_pairs = sum(job.workspace.count_pairs(near))
    chooser = RuleChooser(job, blocking_keys(fields), max(budget - near_pairs, 1))

    def use(rules: dict[Rule, float]) -> dict[Rule, float]:
        """Costs were estimates, so the least useful rules go while the true total is too high."""
        costs = np.cumsum(job.workspace.count_pairs(list(rules))) + near_pairs
        kept = [rule for rule, cost in zip(rules, costs, strict=True) if cost <= budget]
        if not (kept or near):
            raise MatchweightError(f"No blocking rule fits a budget of {budget:,} pairs. Raise it.")
        settings.blocking_rules_to_generate_predictions = [*kept, *near]
        return rules

    recalls = use(chooser.choose(FIRST_SHARE))
    is_lone_text = fields[0].kind is Kind.LONE_TEXT and not job.duplicate_free
    is_uniform = all(each.column.distinct <= len(job.records.sources) for each in fields)
    if count < FEWEST_ROWS or is_lone_text or is_uniform:
        for each, comparison in zip(fields, settings.comparisons, strict=True):
            defaults.use_default_weights(each, comparison)
        settings.probability_two_random_records_match = defaults.PRIOR
        doubt = f"With under {FEWEST_ROWS} rows nothing can be learnt, so the weights are defaults."
        if is_uniform and count >= FEWEST_ROWS:
            doubt = "The rows are all alike, so nothing can be learnt and the weights are defaults."
        elif count >= FEWEST_ROWS:
            doubt = (
                "One column of text is too little to learn from, so rows are linked from "
                f"{defaults.weigh_lone_text(job):.0%} alike. Review some, and adjust the threshold."
            )
        rationale.fit = JointFit(0, (), (doubt,))
    else:
        train_jointly(job, labels)
        job.sessions.clear()
        matches = likely_matches(job)
        recalls = use(chooser.choose(1, _sorted(matches)))
        for comparison in settings.comparisons:
            coarsen(comparison)
        rationale.fit = train_jointly(job, labels)
    if near:
        matches = likely_matches(job)
        picked = job.workspace.score(Scoring.of([]), Blocked(tuple(near)), -math.inf, "Checking")
        keys = np.concatenate([[-1], *(pair_keys(part.left, part.right) for part in picked)])
        caught = np.isin(pair_keys(matches.left, matches.right), keys)
        recalls[near[0]] = float(caught.mean()) if len(caught) else 0.0
    counts = job.workspace.count_pairs(settings.rules)
    rationale.blocking = [
        RuleReport(str(rule), pairs, recalls[rule])
        for rule, pairs in zip(settings.rules, counts, strict=True)
    ]


def _neighbours(job: Job, fields: list[Field], budget: int) -> list[Rule]:
    count, link_only = len(job.records), job.settings.link_type == "link_only"
    worded = [each for each in fields if each.kind.is_searched]
    text_bits = sum(each.column.bits for each in worded if each.kind.needs_neighbours)
    if count > NEIGHBOUR_ROWS and text_bits < 0.6 * sum(each.column.bits for each in fields):
        return []
    filled = [each for each in worded if each.column.filled > 0.3 * each.column.rows] or worded
    # Only the start of the joined text is read, so long columns go last.
    values = [each.value for each in sorted(filled, key=lambda each: each.column.lengths.mean)]
    top_k = min(LINK_NEIGHBOURS if link_only else NEIGHBOURS, budget // (2 * count))
    return [nearest_neighbours(*values, top_k=top_k)] if top_k and values else []


def likely_matches(job: Job) -> Edges:
    """The pairs that the model now takes for matches."""
    threshold = least_useful_weight(job) - LEAST_WEIGHT
    parts = job.workspace.score(
        job.scoring, Blocked(job.settings.rules), threshold, "Scoring pairs"
    )
    return Edges.concat(Edges(part.left, part.right, part.weight) for part in parts)


def _sorted(edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort((edges.right, edges.left))
    return edges.left[order], edges.right[order]


def coarsen(comparison: Comparison) -> None:
    """Drop each threshold that weighs nearly the same as a looser one of the same measure."""
    kept = comparison.levels[-1:]
    for level in reversed(comparison.levels[:-1]):
        looser = kept[0]
        gap = abs((level.weight or 0) - (looser.weight or 0))
        if level.form != looser.form or level.tf_adjustment_column or gap > LEAST_STEP:
            kept.insert(0, level)
    comparison.levels = kept
