"""A run's snapshot as the files of one generation, and back."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from matchweight.auto.rationale import Rationale
from matchweight.engines.base import Engine
from matchweight.errors import MatchweightError, find_column
from matchweight.model.storage import load_model, save_model
from matchweight.plan.pairs import Scored
from matchweight.runs.drift import Baseline
from matchweight.runs.ledger import Ledger
from matchweight.runs.merging import merged_columns
from matchweight.runs.removals import MARKS, Removed
from matchweight.runs.snapshot import Conflicts, Members, Options, Snapshot, threads_of
from matchweight.runs.stored import Stored
from matchweight.tables.arrays import from_numpy, to_numpy
from matchweight.threads import in_parallel

_TABLES = ("records", "members", "keys", "pairs", "conflicts", "ledger", "removed")
_PLAIN = {
    "compression": "none",
    "use_dictionary": False,
    "write_statistics": False,
    "write_batch_size": 2**16,
}
# A file, and what writes it.
Task = tuple[Path, Callable[[Path], object]]


def writers(snapshot: Snapshot, generation: Path) -> list[Task]:
    records, members, scored = snapshot.records, snapshot.members, snapshot.scored
    chosen = {
        f"chosen_{at}": members.chosen[name] for at, name in enumerate(merged_columns(records))
    }
    pairs = scored._asdict() | {"link_probability": snapshot.link_probability}
    pairs |= {f"level_{at}": levels for at, levels in enumerate(pairs.pop("levels"))}
    tables = (
        records.given,
        _table(dict(zip(members._fields[:3], members, strict=False)) | chosen),
        _table({f"key_{at}": keys for at, keys in enumerate(members.keys)}),
        _table(pairs),
        _table(snapshot.conflicts._asdict()),
        snapshot.ledger.log,
        _table(dict(zip(MARKS, snapshot.removed.marks, strict=True))),
    )
    about = {
        "records": {
            "id_column": records.id_column,
            "source_column": records.source_column,
            "sources": records.sources,
            "table_sizes": records.table_sizes,
            "generated_ids": records.generated_ids,
        },
        "removed_columns": snapshot.removed.columns,
        "options": asdict(snapshot.options),
        "last_cluster_id": snapshot.ledger.issued,
        "last_decision": snapshot.applied,
        "baseline": asdict(snapshot.baseline),
        "choosing": snapshot.rationale.to_dict(),
    }
    text = json.dumps(about, indent=2, ensure_ascii=False)
    return [
        *(
            (generation / f"{name}.parquet", partial(pq.write_table, table, **_PLAIN))
            for name, table in zip(_TABLES, tables, strict=True)
        ),
        (
            generation / "model.json",
            lambda file: save_model(file, snapshot.settings, snapshot.frequencies, False),
        ),
        (generation / "run.json", lambda file: file.write_text(text, "utf-8")),
    ]


def read(generation: Path, engine: Engine) -> Snapshot:
    def table(name: str) -> pa.Table:
        with pq.ParquetFile(generation / f"{name}.parquet", memory_map=True) as file:
            return file.read().combine_chunks()

    try:
        about = json.loads((generation / "run.json").read_bytes())
        tasks: list[Callable[[], Any]] = [partial(load_model, generation / "model.json")]
        is_version_1 = "removed_columns" not in about  # which kept nothing of removed records
        tasks += [partial(table, name) for name in (_TABLES[:-1] if is_version_1 else _TABLES)]
        model, *tables = in_parallel(lambda task: task(), tasks, threads_of(engine))
        return _snapshot(model, about, tables, engine)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MatchweightError(f"{generation} is damaged: {error}") from error


def _snapshot(
    model: Any, about: dict[str, Any], tables: list[pa.Table], engine: Engine
) -> Snapshot:
    given, members, keys, pairs, conflicts, log, *removed = tables
    settings, frequencies = model
    if lost := set(settings.counted) - set(frequencies):
        raise ValueError(f"it has no frequencies for {sorted(lost)}.")
    records = Stored(given, **about["records"])
    entity, arrival, pinned, *chosen = _arrays(members)
    left, right, rule, weight, chances, *levels = _arrays(pairs)
    grid = np.array(levels, np.uint8).reshape(len(levels), len(pairs))
    by_column = dict(zip(merged_columns(records), chosen, strict=True))
    options = {k: tuple(v) if isinstance(v, list) else v for k, v in about["options"].items()}
    rationale = Rationale.from_dict(about["choosing"])
    if (
        not removed and rationale.overrides
    ):  # a model of version 1 does not name the ignored columns
        settings.ignored_columns = [
            find_column(n, given.column_names) for n in rationale.overrides.ignore
        ]
    return Snapshot(
        settings,
        frequencies,
        rationale,
        Baseline(**about["baseline"]),
        Options(**options),  # type: ignore[arg-type]
        records,
        Removed(about["removed_columns"], np.array(_arrays(*removed))) if removed else Removed(),
        Members(entity, arrival, pinned, by_column, _arrays(keys)),
        Scored(left, right, rule, grid, weight),
        chances,
        Conflicts(*_arrays(conflicts)),
        Ledger(about["last_cluster_id"], log),
        about["last_decision"],
        engine,
    )


def _table(columns: dict[str, Any]) -> pa.Table:
    def array(values: np.ndarray) -> pa.Array:
        if values.dtype == object:
            return pa.array(values.tolist(), pa.string())
        return from_numpy(values)

    # Parquet is quicker with columns that cannot be null.
    arrays = {name: array(values) for name, values in columns.items()}
    return pa.table(arrays, schema=pa.schema(pa.field(k, v.type, False) for k, v in arrays.items()))


def _arrays(table: pa.Table) -> list[Any]:
    return [
        np.array(each.to_pylist(), object) if each.type == pa.string() else to_numpy(each)
        for each in table.columns
    ]
