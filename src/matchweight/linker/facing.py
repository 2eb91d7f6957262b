"""Two collections of records as a job that pairs one with the other, whatever their sources."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import cleaned
from matchweight.engines.base import Engine, Registered
from matchweight.linker.job import Job, records_of, sources_of
from matchweight.model.expressions import SIDES
from matchweight.model.settings import SettingsCreator
from matchweight.plan.pairs import LINK_TYPE_KEY
from matchweight.tables.arrays import as_text
from matchweight.tables.records import Records, Source
from matchweight.tables.result import Result

_SIDE, _KEY = "matchweight_side", "matchweight_key"


def facing(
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


def by_own_keys(pairs: Result, keys: list[str], link_type: str) -> Result:
    """The pairs of a facing job, with the records' own keys in place of those that it made."""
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
