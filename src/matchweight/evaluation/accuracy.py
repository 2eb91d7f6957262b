"""A model against labels: its counts at every weight, its errors, and its blocking rules."""

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from matchweight.errors import MatchweightError
from matchweight.evaluation.pairs import (
    Decided,
    blocked,
    compared,
    predicted,
    side_by_side,
)
from matchweight.explain.wording import describe, joined, picked
from matchweight.kernel.compiling import Floats, Longs
from matchweight.linkage.job import Job
from matchweight.metrics.groups import Integers
from matchweight.metrics.report import ratios
from matchweight.metrics.truth import MATCH, NON_MATCH, Truth
from matchweight.model.rules import Rule
from matchweight.model.weights import to_probability
from matchweight.plan.pairs import Scored
from matchweight.tables.arrays import from_numpy
from matchweight.tables.pair_keys import look_up, pair_keys
from matchweight.tables.result import Result


def blocked_matches(job: Job, truth: Truth) -> Longs:
    """The numbers, in order, of the true pairs that the model's blocking rules pick."""
    numbers = [np.zeros(0, np.int64)]
    for part in blocked(job, job.settings.rules):
        # Matches share an entity, which is quicker to test than a list of pairs.
        alike = np.flatnonzero(truth.entities.take(part.left) == truth.entities.take(part.right))
        left, right = part.left[alike], part.right[alike]
        numbers.append(pair_keys(left, right)[truth.verdicts(left, right) == MATCH])
    return np.sort(np.concatenate(numbers))


def rule_recall(job: Job, rules: tuple[Rule, ...], truth: Truth) -> Result:
    def count(rules: tuple[Rule, ...]) -> tuple[Longs, Longs]:
        pairs, matches = np.zeros((2, len(rules)), np.int64)
        for part in blocked(job, rules):
            is_match = truth.verdicts(part.left, part.right) == MATCH
            pairs += np.bincount(part.rule, minlength=len(rules))
            matches += np.bincount(part.rule[is_match], minlength=len(rules))
        return pairs, matches

    if not rules:
        raise MatchweightError("There are no blocking rules, so every pair is compared.")
    pairs, matches = np.hstack([count((rule,)) for rule in rules])
    new_pairs, new_matches = count(rules)
    columns = {
        "blocking_rule": pa.array(map(str, rules)),
        "pairs": from_numpy(pairs),
        "true_pairs": from_numpy(matches),
        "recall": ratios(matches, truth.n_matches),
        "marginal_pairs": from_numpy(new_pairs),
        "marginal_recall": ratios(new_matches, truth.n_matches),
        "cumulative_recall": ratios(np.cumsum(new_matches), truth.n_matches),
        "reduction_ratio": ratios(job.possible_pairs - np.cumsum(new_pairs), job.possible_pairs),
    }
    return Result.of(pa.table(columns))


def accuracy_table(job: Job, truth: Truth, step: float | None) -> Result:
    """The confusion matrix at each weight. A pair that blocking missed is never accepted."""
    if step is not None and not step > 0:
        raise MatchweightError(f"Weights must be rounded to a positive step, or None, not {step}.")
    tallies = [(np.zeros(0), np.zeros(0), np.zeros(0))]
    for part in predicted(job, -math.inf):
        verdicts = truth.verdicts(part.left, part.right)
        weights = np.floor(part.weight / step) * step if step else part.weight
        known = verdicts >= NON_MATCH
        tallies.append(_tally(weights[known], verdicts[known], 1 - verdicts[known]))
    weights, *counts = _tally(*map(np.concatenate, zip(*tallies, strict=True)))
    tp, fp = (np.cumsum(each[::-1])[::-1] for each in counts)
    p = np.full(len(weights), float(truth.n_matches))
    if truth.knows_entities:
        n = truth.count_pairs(np.zeros(len(truth.entities), np.int32)) - p
    else:
        n = np.full(len(weights), float(len(truth.pairs(NON_MATCH)[0])))
    fn, tn = p - tp, n - fp
    numbers = {
        "total_clerical_labels": p + n,
        "p": p,
        "n": n,
        "tp": tp,
        "tn": tn,
        "fp": fp,
        "fn": fn,
    }
    fractions = {
        "P_rate": (p, p + n),
        "N_rate": (n, p + n),
        "tp_rate": (tp, p),
        "tn_rate": (tn, n),
        "fp_rate": (fp, n),
        "fn_rate": (fn, p),
        "precision": (tp, tp + fp),
        "recall": (tp, p),
        "specificity": (tn, n),
        "npv": (tn, tn + fn),
        "accuracy": (tp + tn, p + n),
        "f1": (2 * tp, 2 * tp + fn + fp),
        "f2": (5 * tp, 5 * tp + 4 * fn + fp),
        "f0_5": (5 * tp, 5 * tp + fn + 4 * fp),
        "p4": (4 * tp * tn, 4 * tp * tn + (tp + tn) * (fp + fn)),
        "phi": (tp * tn - fp * fn, np.sqrt((tp + fp) * p * n * (tn + fn))),
    }
    columns = {
        "truth_threshold": from_numpy(weights.round(12) if step else weights),
        "match_probability": from_numpy(to_probability(weights)),
        **{name: from_numpy(values.astype(np.int64)) for name, values in numbers.items()},
        **{name: ratios(*fraction) for name, fraction in fractions.items()},
    }
    return Result.of(pa.table(columns))


def _tally(
    weights: Floats, right: Floats | Integers, wrong: Floats | Integers
) -> tuple[Floats, Floats, Floats]:
    distinct, places = np.unique(weights, return_inverse=True)
    rights, wrongs = (np.bincount(places, each).astype(np.float64) for each in (right, wrong))
    return distinct, rights, wrongs


def prediction_errors(
    job: Job, truth: Truth, pairs: Decided, threshold: float, kinds: Iterable[str]
) -> Result:
    """False positives ("FP"), the surest first, and then false negatives ("FN")."""
    passes = pairs.probability >= threshold
    accepted = Decided(pairs.left[passes], pairs.right[passes], pairs.probability[passes])
    wrong = (truth.verdicts(accepted.left, accepted.right) == NON_MATCH) & ("FP" in kinds)
    left: Integers = accepted.left[wrong]
    right: Integers = accepted.right[wrong]
    was_blocked = np.ones(len(left), np.bool_)
    if "FN" in kinds:
        true = truth.pairs()
        missed = [ends[~accepted.find(*true)[1]] for ends in true]
        found = look_up(pair_keys(*missed), blocked_matches(job, truth))[1]
        left, right = np.append(left, missed[0]), np.append(right, missed[1])
        was_blocked = np.append(was_blocked, found)
    is_missed = np.arange(len(left)) >= wrong.sum()
    scored = compared(job, left, right)
    order = np.lexsort((scored.right, scored.left, -scored.weight, is_missed))
    scored, is_missed, was_blocked = scored.where(order), is_missed[order], was_blocked[order]
    causes = {
        "Accepted. ": ~is_missed,
        "No blocking rule made the pair. ": ~was_blocked,
        "Scored below the threshold. ": to_probability(scored.weight) < threshold,
        "Scored well, but a rival or a cluster won. "
        if pairs.is_link_probability
        else "Scored well, but is not among the pairs given. ": is_missed,
    }
    cause = picked(list(causes), np.argmax(list(causes.values()), axis=0))
    words = describe(job.settings.comparisons, scored.levels)
    columns = {
        "truth_status": picked(["FP", "FN"], is_missed.astype(np.int8)),
        "explanation": joined([cause, words, _most_misleading(job, scored, is_missed)]),
        "clerical_match_score": from_numpy(is_missed.astype(np.float64)),
        "found_by_blocking_rules": from_numpy(was_blocked),
    }
    if pairs.is_link_probability:
        places, found = pairs.find(scored.left, scored.right)
        columns["link_probability"] = from_numpy(np.append(pairs.probability, 0)[places], found)
    table = side_by_side(job, scored)
    return Result.of(pa.table(columns | dict(zip(table.column_names, table.columns, strict=True))))


def _most_misleading(job: Job, scored: Scored, is_match: np.ndarray) -> pa.Array:
    """Which comparison's level pulled hardest the wrong way, if any did."""
    weights = job.scoring.weights
    evidence = np.array([w.by_level[line] for w, line in zip(weights, scored.levels, strict=True)])
    pulls = np.vstack([np.zeros(len(is_match)), np.where(is_match, -evidence, evidence)])
    return picked(
        ["", *(f" Misled most by {w.comparison.name}." for w in weights)], pulls.argmax(0)
    )
