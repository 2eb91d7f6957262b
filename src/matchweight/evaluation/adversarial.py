"""Putting hard pairs to a model, and saying which it gets wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import cleaned
from matchweight.errors import MatchweightError, check_names, find_column
from matchweight.evaluation.cases import Case, built_cases, find_roles
from matchweight.evaluation.pairs import blocked, compared, side_by_side
from matchweight.kernel.hashing import draw
from matchweight.kinds.kind import Trait
from matchweight.linkage.job import Job, records_of
from matchweight.metrics.report import Report, aligned
from matchweight.plan.pairs import DEFAULT_SEED
from matchweight.tables.arrays import from_numpy, plain, to_numpy
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import Source
from matchweight.tables.result import Result

POOL_RECORDS = 2000
# Blocking may pair every left record with every right one, so cases go in batches.
BATCH_PAIRS = 1024


@dataclass(frozen=True)
class CaseResult(Report):
    """A pair is accepted if a blocking rule makes it and it reaches the threshold."""

    name: str
    description: str
    is_match: bool
    n_pairs: int
    n_wrong: int
    n_not_blocked: int
    median_probability: float
    pairs: Result = field(repr=False, compare=False)

    @property
    def error_rate(self) -> float:
        return self.n_wrong / self.n_pairs


@dataclass(frozen=True)
class AdversarialReport(Report):
    """`roles` is how each column was understood, and `skipped` says why a case was not built."""

    threshold: float
    cases: tuple[CaseResult, ...]
    skipped: Mapping[str, str]
    roles: Mapping[str, str]

    def __getitem__(self, name: str) -> CaseResult:
        if name in self.skipped:
            raise MatchweightError(f"The case {name!r} was not built: {self.skipped[name]}.")
        by_name = {case.name: case for case in self.cases}
        check_names([name], by_name, "case")
        return by_name[name]

    @property
    def failures(self) -> list[str]:
        return [case.name for case in self.cases if case.n_wrong]

    def assert_passes(self, *names: str, max_error_rate: float = 0) -> None:
        """For a test: fail if these cases, or any, are wrong more often than this."""
        cases = [self[name] for name in names] or self.cases
        if not cases:
            raise MatchweightError("No case could be built, so there is nothing to assert.")
        if failed := [case for case in cases if case.error_rate > max_error_rate]:
            raise AssertionError(f"The model gets these cases wrong:\n{_as_text(failed)}")

    def __str__(self) -> str:
        lines = [_as_text(self.cases)] if self.cases else []
        if taken := [
            f"{name} ({role})" for name, role in self.roles.items() if role != Trait.OTHER
        ]:
            lines.append(f"Columns were read as: {', '.join(taken)}.")
        if self.cases:
            lines += [f"Not built: {name} ({reason})." for name, reason in self.skipped.items()]
        elif self.skipped:
            reason = next(iter(self.skipped.values()))
            lines.append(f"No hard case could be built: {reason}.")
        return "\n".join(lines)


def adversarial_report(
    job: Job,
    own_cases: Sequence[Case],
    threshold: float,
    roles: Mapping[str, str],
    count: int,
) -> AdversarialReport:
    if count < 0:
        raise MatchweightError(f"pairs_per_case must be 0 or more, not {count}.")
    if not job.settings.comparisons:
        return AdversarialReport(threshold, (), {"any case": "the model compares nothing"}, {})
    pool = _pool(job)
    found = find_roles(pool, roles) if count else {}
    cases, skipped = built_cases(pool, found, count) if count else ([], {})
    cases += own_cases
    names = [case.name for case in cases]
    if len(set(names)) < len(names):
        raise MatchweightError(f"Each case needs a name of its own, but they are {names}.")
    if not cases:
        return AdversarialReport(threshold, (), skipped, found)
    sides = [[_fitted(side, pool.schema) for side in (case.left, case.right)] for case in cases]
    for case, (left, right) in zip(cases, sides, strict=True):
        if not 0 < len(left) == len(right):
            raise MatchweightError(f"The case {case.name!r} needs as many left records as right.")
    lefts, rights = (pa.concat_tables(side) for side in zip(*sides, strict=True))
    scored = pa.concat_tables(
        _score_row_by_row(job, lefts[at:][:BATCH_PAIRS], rights[at:][:BATCH_PAIRS])
        for at in range(0, len(lefts), BATCH_PAIRS)
    )
    results = []
    for case, (left, _) in zip(cases, sides, strict=True):
        results.append(_result(case, scored[: len(left)], threshold))
        scored = scored[len(left) :]
    return AdversarialReport(threshold, tuple(results), skipped, found)


def _pool(job: Job) -> pa.Table:
    """A sample of the records as they were given, without their keys.

    Tables that are cleaned by a recipe of their own are left out.
    """
    records, sizes = job.records, job.records.table_sizes
    draws = draw(records.hashes, DEFAULT_SEED)
    usual = np.repeat(
        [name not in job.settings.source_recipes for name in sizes], [*sizes.values()]
    )
    rows = np.flatnonzero(usual if records.order is None else usual[records.order])
    if len(rows) > POOL_RECORDS:
        rows = rows[np.argpartition(draws[rows], POOL_RECORDS)[:POOL_RECORDS]]
    chosen = rows[np.argsort(draws[rows])].astype(np.uint32)
    names = [name for name in records.given.column_names if name not in records.key_columns]
    return pa.table({name: records.take(name, chosen) for name in names})


def _fitted(records: object, schema: pa.Schema) -> pa.Table:
    """Records with exactly the input's columns and types."""
    is_one = isinstance(records, dict) and not any(
        isinstance(value, pa.Array | pa.ChunkedArray) for value in records.values()
    )
    table = to_arrow([records] if is_one else records)
    columns = {each.name: pa.nulls(len(table), each.type) for each in schema}
    for given in table.column_names:
        name = find_column(given, columns, "the records, apart from their ids")
        try:
            columns[name] = plain(table[given]).cast(columns[name].type)
        except pa.ArrowException as error:
            raise MatchweightError(f"A case's {name!r} does not fit that column: {error}") from None
    return pa.table(columns)


def _score_row_by_row(home: Job, left: pa.Table, right: pa.Table) -> pa.Table:
    """The model was checked against these columns when `home` was opened, so it is not again."""
    settings = replace(
        home.settings,
        link_type="link_only",
        source_dataset_column_name="matchweight_side",
        additional_columns_to_retain=[],
        source_recipes={},  # cases are made from records that take the usual recipe
    )
    sources = [Source(left), Source(right)]
    both = cleaned(records_of(sources, settings), settings)[0]
    job = replace(home, settings=settings, records=both, workspace=home.engine.open(both, True))
    job.workspace.use_frequencies({n: home.workspace.frequencies(n) for n in settings.counted})
    lefts, rights = np.split(both.in_input_order(np.arange(len(both))), 2)
    partners, is_blocked = np.zeros(len(both), np.int64), np.zeros(len(both), np.bool_)
    partners[lefts] = rights
    for part in blocked(job, settings.rules):
        is_blocked[part.left[partners[part.left] == part.right]] = True
    keys = [f"{name}_{side}" for name in both.key_columns for side in "lr"]
    table = side_by_side(job, compared(job, lefts, rights)).drop_columns(keys)
    return table.append_column("found_by_blocking_rules", from_numpy(is_blocked[lefts]))


def _result(case: Case, scored: pa.Table, threshold: float) -> CaseResult:
    probability = to_numpy(scored["match_probability"])
    is_blocked = to_numpy(scored["found_by_blocking_rules"])
    wrong = ((probability >= threshold) & is_blocked) != case.is_match
    return CaseResult(
        name=case.name,
        description=case.description,
        is_match=case.is_match,
        n_pairs=len(scored),
        n_wrong=int(wrong.sum()),
        n_not_blocked=int((~is_blocked).sum()),
        median_probability=float(np.median(probability)),
        pairs=Result.of(scored.add_column(0, "is_wrong", from_numpy(wrong))),
    )


def _as_text(cases: Sequence[CaseResult]) -> str:
    rows = [
        [
            f"{case.name} ({case.description})" if case.description else case.name,
            "match" if case.is_match else "differ",
            f"{case.n_wrong} of {case.n_pairs}",
            str(case.n_not_blocked),
            f"{case.median_probability:.3f}",
        ]
        for case in cases
    ]
    return aligned([["Case", "should", "wrong", "unblocked", "median p"], *rows])
