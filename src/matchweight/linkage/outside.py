"""Scoring records that are not a job's own, with its cleaning, weights and term frequencies."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import cleaned
from matchweight.engines.base import Engine, Registered
from matchweight.engines.local.columns import Column
from matchweight.linkage.job import Job, records_of, sources_of
from matchweight.linkage.predictions import Predictions
from matchweight.linkage.scoring import scored_pairs
from matchweight.model.expressions import SIDES
from matchweight.model.frequencies import Frequencies
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import LINK_TYPE_KEY, Blocked, Scored
from matchweight.tables.arrays import as_text, whole
from matchweight.tables.pair_keys import pair_keys
from matchweight.tables.records import Records, Source
from matchweight.tables.result import Result

_SIDE, _KEY = "matchweight_side", "matchweight_key"


def score_between(
    home: Job, left: Any, right: Any, settings: SettingsCreator, threshold: float
) -> Result:
    """The blocked pairs of a left and a right record. Each side is a table or several."""
    job, keys = _sides_job(left, right, settings, home.engine)
    parts = scored_pairs(weighed_alike(home, job), threshold)
    if settings.link_type == "link_only":
        sources = Column.encode(job.records.column(keys[0])).codes
        parts = (part.where(sources[part.left] != sources[part.right]) for part in parts)
    return _by_own_keys(Predictions(job, job.scoring, parts, threshold), keys, settings.link_type)


def score_every_pair(home: Job, left: pa.Table, right: pa.Table, mark_blocked: bool) -> Result:
    """`mark_blocked` adds a column that says whether the blocking rules would pick the pair."""
    job = every_pair_job(home, left, right, mark_blocked)
    scored = job.workspace.score(job.scoring, Blocked(()), -math.inf, "Scoring pairs")
    pairs = Predictions(job, job.scoring, scored)
    ours = [f"{job.records.source_column}_{side}" for side in SIDES]
    table = pairs.as_pyarrow_table().drop_columns(ours)
    if mark_blocked:
        rules = Blocked(job.settings.rules)
        blocked = job.workspace.score(Scoring.of([]), rules, -math.inf, "Pairing")
        found = np.isin(_numbered(pairs.parts()), _numbered(blocked))
        table = table.append_column("found_by_blocking_rules", pa.array(found))
    return Result.of(table)


def every_pair_job(home: Job, left: pa.Table, right: pa.Table, with_rules: bool = False) -> Job:
    """A job that links the two tables, whose records may bring frequencies in `tf_` columns."""
    settings = replace(
        home.settings,
        link_type="link_only",
        max_identical_rows=None,
        source_dataset_column_name=_SIDE,
        blocking_rules_to_generate_predictions=list(home.settings.rules) if with_rules else [],
        additional_columns_to_retain=[
            name for name in home.settings.additional_columns_to_retain if name in left.column_names
        ],
        retain_matching_columns=True,
        retain_intermediate_calculation_columns=True,
    )
    sides, ids = [left, right], home.records.id_column
    if not all(ids in side.column_names for side in sides):
        sides = [side.select([n for n in side.column_names if n != ids]) for side in sides]
    return weighed_alike(home, Job.open(sides, settings, home.engine))


def weighed_alike(home: Job, job: Job) -> Job:
    """The job, given the frequencies of `home` and any that its records bring."""
    settings = job.settings
    for name in home.settings.counted:
        known = home.workspace.frequencies(name)
        stated = settings.term_frequency_adjustment_column_prefix + name
        if {name, stated} <= set(job.records.table.column_names):
            given = job.records.table.select([name, stated]).drop_null()
            values = pa.concat_arrays([as_text(given[0]), known.values])
            shares = pa.concat_arrays([whole(given[1].cast(pa.float64())), known.shares])
            known = Frequencies(values, shares, known.unseen)
        job.workspace.use_frequencies({name: known})
    return job


def _sides_job(
    left: Any, right: Any, settings: SettingsCreator, engine: Engine
) -> tuple[Job, list[str]]:
    """The job, and the columns of the records' own keys. Each side is cleaned by itself."""
    given = {"left": sources_of(left, engine)[0], "right": sources_of(right, engine)[0]}
    if settings.link_type == "dedupe_only" and max(map(len, given.values())) > 1:
        settings = replace(settings, link_type="link_and_dedupe")

    def side(name: str) -> Records:
        several = len(given[name]) > 1
        sources = [
            Source(each.table, each.name or (f"{name}_{at}" if several else name))
            for at, each in enumerate(given[name])
        ]
        return cleaned(records_of(sources, settings), settings)[0]

    sides, tables = {name: side(name) for name in given}, []
    for name, records in sides.items():
        keys = as_text(records.labels).take(records.in_input_order(np.arange(len(records))))
        tables.append(Registered(records.table.append_column(_KEY, keys), name, engine))
    own = sides["left"].key_columns
    paired = replace(
        settings,
        link_type="link_only",
        unique_id_column_name=_KEY,
        source_dataset_column_name=_SIDE,
        additional_columns_to_retain=[*own, *settings.additional_columns_to_retain],
        cleaning_recipe=None,
        max_identical_rows=None,
        duplicate_free_datasets=[],
    )
    return Job.open(tables, paired, engine), own


def _by_own_keys(pairs: Result, keys: list[str], link_type: str) -> Result:
    """The pairs of `_sides_job`, with the records' own keys in place of those that it made."""
    ours, theirs = (
        [f"{name}_{side}" for name in names for side in SIDES] for names in ((_SIDE, _KEY), keys)
    )
    at = pairs.columns.index(ours[0])
    rest = [name for name in pairs.columns[at:] if name not in (*ours, *theirs)]
    names = [*pairs.columns[:at], *theirs, *rest]

    def batches() -> Iterator[pa.RecordBatch]:
        return (batch.select(names) for batch in pa.RecordBatchReader.from_stream(pairs))

    about = pairs.schema.metadata | {LINK_TYPE_KEY: link_type}
    return Result(pa.schema(map(pairs.schema.field, names), about), batches, len(pairs))


def _numbered(parts: Iterable[Scored]) -> np.ndarray:
    numbers = [pair_keys(part.left, part.right) for part in parts]
    return np.concatenate([np.zeros(0, np.int64), *numbers])
