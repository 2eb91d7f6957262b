"""Scored pairs, kept as row numbers and levels, and widened to columns only as they are read."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from matchweight.engines.local.chunk import Chunk
from matchweight.engines.local.scorer import rarity_gains
from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Floats, Rows
from matchweight.linkage.job import Job
from matchweight.model.expressions import SIDES
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring, Weights, to_probability
from matchweight.plan.pairs import LINK_TYPE_KEY, Scored
from matchweight.tables.arrays import as_text, from_numpy
from matchweight.tables.result import Result
from matchweight.tables.spool import MEMORY_BYTES, Spool
from matchweight.threads import available_threads, in_parallel

THRESHOLD_KEY = b"matchweight_threshold_match_weight"
BATCH_PAIRS = 2**17

Columns = dict[str, Callable[[Scored], pa.Array]]

Kind = Literal[
    "weight", "probability", "input", "share", "gamma", "level weight", "adjustment", "rule"
]


class Predictions(Result):
    """Every pair whose match weight is at least `threshold`. No `scoring` means no weights."""

    def __init__(
        self,
        job: Job,
        scoring: Scoring | None,
        pairs: Iterable[Scored],
        threshold: float = -math.inf,
    ) -> None:
        self.records, self.scoring, self.threshold = job.records, scoring, threshold
        comparisons = len(scoring.weights) if scoring else 0
        stored = (part.to_batch() for part in _regrouped(pairs, comparisons))
        try:
            spool = self._spool = Spool(
                stored, min(MEMORY_BYTES, int(job.engine.memory_bytes / 16))
            )
        except OSError as error:
            raise MatchweightError(
                f"The pairs could not be kept in the temporary folder ({error}). Raise the "
                "threshold, or set TMPDIR to a larger disk."
            ) from error
        columns = _columns(job, scoring)

        def widen(part: Scored) -> pa.RecordBatch:
            return pa.record_batch([make(part) for make in columns.values()], list(columns))

        def batches() -> Iterator[pa.RecordBatch]:
            return in_parallel(widen, map(Scored.from_batch, spool), min(available_threads(), 2))

        schema = widen(Scored.concat([], comparisons)).schema
        metadata = {THRESHOLD_KEY: repr(threshold), LINK_TYPE_KEY: job.settings.link_type}
        super().__init__(schema.with_metadata(metadata), batches, spool.rows)

    def parts(self) -> Iterator[Scored]:
        return map(Scored.from_batch, self._spool)


def _regrouped(parts: Iterable[Scored], comparisons: int) -> Iterator[Scored]:
    """The same pairs in batches of one size, however the work was divided."""
    waiting, size = [], 0
    for part in parts:
        waiting.append(part)
        size += len(part.left)
        while size >= BATCH_PAIRS:
            joined = Scored.concat(waiting, comparisons)
            yield deepcopy(joined.cut(0, BATCH_PAIRS))  # a view would keep all of `joined` alive
            waiting, size = [joined.cut(BATCH_PAIRS)], size - BATCH_PAIRS
    if size:
        yield Scored.concat(waiting, comparisons)


def _columns(job: Job, scoring: Scoring | None) -> Columns:
    def maker(shown: Shown) -> Callable[[Scored], pa.Array]:
        kind, column, at = shown
        match kind:
            case "weight":
                return lambda part: from_numpy(part.weight)
            case "probability":
                return lambda part: from_numpy(to_probability(part.weight))
            case "input":
                return partial(_of_side, partial(job.records.take, column), at)
            case "share":
                return partial(_of_side, partial(_shares, job.workspace.rarity(column)), at)
            case "rule":
                keys = as_text(from_numpy(np.arange(len(job.settings.rules) + 1)))
                return lambda part: keys.take(from_numpy(part.rule))
        assert scoring
        weights = scoring.weights[at]
        if kind == "gamma":
            return partial(_gamma, at, np.array(weights.comparison.gammas, np.int32))
        if kind == "level weight":
            return lambda part: from_numpy(weights.by_level.take(part.levels[at]))
        rarities = {each.column: job.workspace.rarity(each.column) for each in weights.adjustments}
        return partial(_adjustment, at, weights, rarities)

    columns = pair_columns(job.settings, job.records.key_columns, scoring)
    return {name: maker(shown) for name, shown in columns.items()}


def _of_side(take: Callable[[Rows], pa.Array], side: int, part: Scored) -> pa.Array:
    return take(part.right if side else part.left)


def _gamma(at: int, gammas: np.ndarray, part: Scored) -> pa.Array:
    return from_numpy(gammas.take(part.levels[at]))


def _shares(rarity: Floats, rows: np.ndarray) -> pa.Array:
    shares = np.exp2(-rarity.take(rows))
    return from_numpy(shares, ~np.isnan(shares))


def _adjustment(at: int, weights: Weights, rarities: dict[str, Floats], part: Scored) -> pa.Array:
    pairs = Chunk(part.left, part.right)
    totals = rarity_gains(weights, lambda name: (rarities[name],) * 2, part.levels[at], pairs)
    return from_numpy(totals)


class Shown(NamedTuple):
    """`at` is the side for an input or its frequency's share, and otherwise the comparison."""

    kind: Kind
    column: str = ""
    at: int = 0


def pair_columns(
    settings: SettingsCreator, key_columns: Sequence[str], scoring: Scoring | None
) -> dict[str, Shown]:
    columns: dict[str, Shown] = {}

    def add(name: str, shown: Shown) -> None:
        if shown not in columns.values():
            while name.casefold() in map(str.casefold, columns):
                name += "_2"
            columns[name] = shown

    def add_sides(kind: Kind, names: Iterable[str], prefix: str = "") -> None:
        for name in names:
            for at, side in enumerate(SIDES):
                add(f"{prefix}{name}_{side}", Shown(kind, name, at))

    if scoring:
        add("match_weight", Shown("weight"))
        add("match_probability", Shown("probability"))
    add_sides("input", key_columns)
    for at, comparison in enumerate(settings.comparisons):
        name, prefix = comparison.name, settings.match_weight_column_prefix
        if settings.retain_matching_columns:
            add_sides("input", comparison.columns)
        if scoring and settings.retain_matching_columns:
            add(settings.comparison_vector_value_column_prefix + name, Shown("gamma", at=at))
        if scoring and settings.retain_intermediate_calculation_columns:
            adjusted = [each.column for each in scoring.weights[at].adjustments]
            add_sides("share", adjusted, settings.term_frequency_adjustment_column_prefix)
            add(prefix + name, Shown("level weight", at=at))
            if adjusted:
                add(f"{prefix}tf_adj_{name}", Shown("adjustment", at=at))
    if settings.retain_matching_columns:
        add_sides("input", (name for rule in settings.rules for name in rule.columns))
    add_sides("input", settings.additional_columns_to_retain)
    add("match_key", Shown("rule"))
    return columns
