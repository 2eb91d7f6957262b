"""Estimating the prior, m and u one step at a time, from counts that any engine can give."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from matchweight.blocking_rule_library import block_on
from matchweight.errors import MatchweightError, warn
from matchweight.kernel.compiling import Floats
from matchweight.kernel.hashing import draw
from matchweight.linkage.backend import Backend
from matchweight.model.comparisons import Comparison, matched_value
from matchweight.model.rules import Rule, RuleLike
from matchweight.model.weights import Scoring, probabilities
from matchweight.plan.pairs import DEFAULT_SEED, DRAWS, Blocked, Listed, Sampled
from matchweight.plan.patterns import Patterns
from matchweight.tables.arrays import from_numpy, to_numpy
from matchweight.tables.frames import to_arrow
from matchweight.training import diagnostics
from matchweight.training.em import (
    LevelEstimate,
    Parameter,
    TrainingSession,
    adopt,
    estimate,
    expect,
    level_counts,
    run_em,
    starting_point,
)

if TYPE_CHECKING:
    from matchweight.linkage.joint_training import JointFit

SAMPLED_RECORDS = 100_000
# EM starts on this many pairs, and takes more until it has seen enough matches.
FIRST_PAIRS, ENOUGH_MATCHES = 3_000_000, 100_000
_DOUBTS = {
    "no pairs": "picks no pairs, so nothing was trained.",
    "iteration limit": "stopped at max_iterations before it converged. Raise max_iterations.",
    "nearly all matches": (
        "calls nearly every pair a match. Unless the rule is that strict, its estimates are wrong: "
        "train on a looser one."
    ),
}


Session = TypeVar("Session", bound=TrainingSession)


class StepwiseTraining(Generic[Session]):
    """Where several passes estimate one parameter, the model takes their median."""

    session_type: type[Session]

    def __init__(self, backend: Backend) -> None:
        self._backend, self._job = backend, backend.job
        self._estimates: dict[tuple[str, Parameter], list[LevelEstimate]] = defaultdict(list)
        self._priors: list[float] = []
        self._records_examined = False

    def train(self) -> "JointFit":
        """Fit the prior, m and u at once, on the model's own blocking rules and all other pairs.

        It allows for households and for columns that depend on each other, and warns if it does
        not trust the fit. On a remote engine, it runs here on a random sample of the records.
        """
        from matchweight.linkage.joint_training import train_jointly

        self._estimates.clear()
        fit = train_jointly(self._backend.sample())
        for doubt in fit.doubts:
            warn(doubt)
        return fit

    def estimate_probability_two_random_records_match(
        self, deterministic_matching_rules: Any, recall: float
    ) -> None:
        """Set the prior from strict rules, which you judge to find this share of all matches."""
        job = self._job
        if not 0 < recall <= 1:
            raise MatchweightError(f"recall must be above 0 and at most 1, not {recall}.")
        found = sum(job.workspace.count_pairs(job.rules(deterministic_matching_rules)))
        if found / recall > job.possible_pairs:
            raise MatchweightError(
                f"The rules pick {found:,} of {job.possible_pairs:,} possible pairs, so their "
                f"recall cannot be as low as {recall}. Use stricter rules or a higher recall."
            )
        if not found:
            warn("The deterministic rules pick no pairs, so the prior assumes half a match in all.")
        self._set_prior(max(found / recall, 0.5))

    def estimate_u_using_random_sampling(
        self,
        max_pairs: float = 1e6,
        seed: int | None = None,
        min_count_per_level: int | None = 100,
        num_chunks: int = 10,
    ) -> None:
        """Estimate u from about `max_pairs` random pairs, nearly all of which are not matches.

        They come in `num_chunks` parts, and a comparison stops once each of its levels has been
        seen `min_count_per_level` times. The same seed, or none, always gives the same sample.
        """
        if max_pairs < 1 or num_chunks < 1:
            raise MatchweightError("max_pairs and num_chunks must each be at least 1.")
        comparisons = self._job.settings.comparisons
        # Many pairs from some of the records cost far less than a few from each of them.
        share = min(
            max(SAMPLED_RECORDS, 10 * max_pairs**0.5) / max(int(self._job.source_sizes.sum()), 1), 1
        )
        groups = max(math.ceil(self._job.possible_pairs * share / max_pairs), 1)
        counts = {each.name: np.zeros(len(each.graded)) for each in comparisons}
        parts = min(num_chunks, math.ceil(groups * share)) if min_count_per_level else 1
        for part in range(parts):
            open_ = [c for c in comparisons if counts[c.name].min() < (min_count_per_level or 1)]
            stretch = share * part / parts, share * (part + 1) / parts
            sample = Sampled(groups, DEFAULT_SEED if seed is None else seed, stretch)
            for name, found in self._count_levels(open_, sample, "Sampling pairs for u").items():
                counts[name] += found
        self._adopt("u", {name: estimate(found) for name, found in counts.items()})

    def estimate_parameters_using_expectation_maximisation(
        self,
        blocking_rule: RuleLike,
        estimate_without_term_frequencies: bool = False,
        fix_probability_two_random_records_match: bool = False,
        fix_m_probabilities: bool = False,
        fix_u_probabilities: bool = True,
        populate_probability_two_random_records_match_from_trained_values: bool = False,
        *,
        max_pairs: float | None = None,
    ) -> Session:
        """Estimate m by EM on the pairs that the rule picks, or a sample of `max_pairs` of them.

        By default it takes as many as it needs to see 100,000 matches.
        Comparisons that use the rule's columns agree by construction, so they are left out.
        """
        job, settings = self._job, self._job.settings
        (rule,) = job.rules([blocking_rule])
        free = [c for c in settings.comparisons if not set(c.columns) & set(rule.columns)]
        if not free:
            raise MatchweightError(
                f"The rule {rule} uses a column of every comparison, so EM has none left to learn "
                "from. Block on other columns, or set m from labels."
            )
        self._examine_records()
        scoring = Scoring.of(free)
        scoring = scoring.without_frequencies() if estimate_without_term_frequencies else scoring
        blocked = max(job.workspace.count_pairs([rule])[0], 1)
        caught = self._share_of_matches_caught(rule)
        expected = settings.probability_two_random_records_match * job.possible_pairs * caught
        flags = fix_probability_two_random_records_match, fix_m_probabilities, fix_u_probabilities
        fixed = {name for name, flag in zip(("share", "m", "u"), flags, strict=True) if flag}
        start = starting_point(free, float(np.clip(expected / blocked, 1e-9, 0.9)))
        limits = settings.max_iterations, settings.em_convergence
        parts, done, share = [], 0.0, min((max_pairs or FIRST_PAIRS) / blocked, 1)
        while share > done:
            parts.append(
                job.workspace.count_patterns(scoring, Blocked((rule,), (done, share)), "Training")
            )
            patterns, done = Patterns.total(parts, len(free)) if done else parts[0], share
            run = run_em(free, patterns, start, fixed, *limits)
            matches = run.pairs * run.history[-1].match_share
            if not max_pairs and matches < ENOUGH_MATCHES:
                share = min(2 * share * ENOUGH_MATCHES / max(matches, 1), 1)
        few = patterns.thinned(diagnostics.SAMPLE_PATTERNS)
        dependent = diagnostics.dependent_comparisons(free, few, expect(free, few, run.history[-1]))
        if dependent and len(free) > 2 and fixed == {"u"}:
            # The rule's non-matches are not like random pairs, and would pass for weak matches.
            more = run_em(free, patterns, run.history[-1], set(), *limits)
            run = replace(more, history=run.history + more.history[1:]) if more.converged else run
        session = self.session_type(run.outcome, run.history, run.pairs, str(rule), free)
        job.sessions.append(session)
        if not session.converged:
            warn(f"EM on the rule {rule} {_DOUBTS[session.outcome]}")
        if not session.pairs:
            return session
        if len(free) == 1:
            warn(
                f"With only {free[0].name!r} to go on, EM cannot tell few close matches from many "
                "loose ones, and its m depends on where it started. Add comparisons, or use labels."
            )
        final = session.history[-1]
        for a, b in dependent[:5]:
            warn(
                f"The comparisons {a!r} and {b!r} tend to agree together, so the model may "
                "overstate the evidence or take households for matches. Compare a repeated fact, "
                "or the columns that a household shares, in one comparison."
            )
        seen = {
            c.name: level_counts(c, levels, patterns.pairs.astype(np.float64)) > 0
            for c, levels in zip(free, patterns.levels, strict=True)
        }
        if not fix_u_probabilities:
            self._adopt("u", {name: LevelEstimate(final.u[name], seen[name]) for name in seen})
        if not fix_m_probabilities:
            self._adopt("m", {name: LevelEstimate(final.m[name], seen[name]) for name in seen})
        if populate_probability_two_random_records_match_from_trained_values:
            self._priors.append(final.match_share * blocked / caught)
            self._set_prior(float(np.median(self._priors)))
        return session

    def estimate_m_from_label_column(self, label_colname: str) -> None:
        """Estimate m from the pairs that share a value of this column, such as a known id."""
        pairs, comparisons = (
            Blocked(self._job.rules(block_on(label_colname))),
            self._job.settings.comparisons,
        )
        self._adopt_m(self._count_levels(comparisons, pairs, "Comparing matches"))

    def estimate_m_from_pairwise_labels(self, labels: Any) -> None:
        """Estimate m from a table of matches: `unique_id_l` and `_r`, and sources when linking.

        Rows whose `clerical_match_score` is below 0.5 are not matches, and are left out.
        """
        table = to_arrow(labels)
        job = self._backend.named_by(table)
        left, right = job.rows_of_pairs(table)
        kept = left != right
        if "clerical_match_score" in table.column_names:
            kept &= to_numpy(table["clerical_match_score"].cast(pa.float64())) >= 0.5
        ends = np.unique([np.minimum(left, right)[kept], np.maximum(left, right)[kept]], axis=1)
        pairs = Listed(*map(np.ascontiguousarray, ends))
        count = partial(job.workspace.count_patterns, pairs=pairs, step="Comparing matches")
        self._adopt_m(_level_counts(self._job.settings.comparisons, count))

    def _adopt_m(self, counts: dict[str, Floats]) -> None:
        if not any(found.any() for found in counts.values()):
            raise MatchweightError("The labels name no matching pair to estimate m from.")
        self._adopt("m", {name: estimate(found) for name, found in counts.items()})

    def _count_levels(
        self, comparisons: Sequence[Comparison], pairs: Blocked | Sampled, step: str
    ) -> dict[str, Floats]:
        count = partial(self._job.workspace.count_patterns, pairs=pairs, step=step)
        return _level_counts(comparisons, count)

    def _adopt(self, parameter: Parameter, estimates: dict[str, LevelEstimate]) -> None:
        unseen = []
        for comparison in self._job.settings.comparisons:
            if comparison.name in estimates:
                earlier = self._estimates[comparison.name, parameter]
                earlier.append(estimates[comparison.name])
                unseen += [
                    f"{comparison.name}: {each}" for each in adopt(comparison, parameter, earlier)
                ]
        if unseen:
            warn(
                f"No pair was seen at these levels, so their {parameter} is smoothed: "
                f"{'; '.join(unseen)}."
            )

    def _set_prior(self, matches: float) -> None:
        possible = max(self._job.possible_pairs, 1)
        self._job.settings.probability_two_random_records_match = (
            min(matches, possible - 0.5) / possible
        )

    def _share_of_matches_caught(self, rule: Rule) -> float:
        """As far as the model knows: the chance that a match agrees on the rule's columns."""
        return math.prod(
            float(probabilities(comparison)[0][at])
            for comparison in self._job.settings.comparisons
            for at, level in enumerate(comparison.graded)
            if matched_value(level) in rule.columns
        )

    def _examine_records(self) -> None:
        if self._records_examined:
            return
        self._records_examined = True
        records, comparisons = self._backend.pilot.records, self._job.settings.comparisons
        limit = DRAWS * min(diagnostics.SAMPLE_ROWS / max(len(records), 1), 1)
        chosen = records.in_input_order(draw(records.hashes, DEFAULT_SEED) < limit)
        names = dict.fromkeys(name for each in comparisons for name in each.columns)
        sample = records.table.select(list(names)).filter(from_numpy(chosen))
        for problem in diagnostics.problems_in_records(comparisons, sample):
            warn(problem)


def _level_counts(
    comparisons: Sequence[Comparison], count: Callable[[Scoring], Patterns]
) -> dict[str, Floats]:
    if not comparisons:
        return {}
    patterns = count(Scoring.of(comparisons).without_frequencies())
    return {
        comparison.name: level_counts(comparison, levels, patterns.pairs.astype(np.float64))
        for comparison, levels in zip(comparisons, patterns.levels, strict=True)
    }
