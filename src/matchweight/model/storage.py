"""A model on disk: JSON, and beside it a Parquet file of term frequencies."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from matchweight.atomic import replacing
from matchweight.errors import MatchweightError, warn
from matchweight.model.frequencies import Frequencies
from matchweight.model.settings import SettingsCreator

FREQUENCIES_VERSION = 1

SettingsLike = SettingsCreator | dict[str, Any] | str | os.PathLike[str]


def frequencies_path(model_path: Path) -> Path:
    return model_path.with_name(f"{model_path.stem}.frequencies.parquet")


def save_model(
    path: Path, settings: SettingsCreator, frequencies: Mapping[str, Frequencies], overwrite: bool
) -> None:
    beside = frequencies_path(path)
    with replacing(path, overwrite) as draft:
        draft.write_text(json.dumps(settings.to_dict(), indent=2, ensure_ascii=False), "utf-8")
        if frequencies:
            with replacing(beside, overwrite, private=True) as draft_beside:
                pq.write_table(_to_table(frequencies), draft_beside, use_dictionary=False)
        elif overwrite:
            beside.unlink(missing_ok=True)


def load_model(path: Path) -> tuple[SettingsCreator, dict[str, Frequencies]]:
    try:
        saved = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise MatchweightError(f"The model {path} could not be read: {error}") from error
    if not isinstance(saved, dict):
        raise MatchweightError(f"{path} holds no model: it is not a JSON object.")
    beside = frequencies_path(path)
    return SettingsCreator.from_dict(saved), _read_frequencies(beside) if beside.exists() else {}


def _to_table(frequencies: Mapping[str, Frequencies]) -> pa.Table:
    about = {
        "version": FREQUENCIES_VERSION,
        "personal_data": True,
        "columns": [
            {"name": name, "rows": len(each.values), "unseen": repr(each.unseen)}
            for name, each in frequencies.items()
        ],
    }
    tables = [pa.table({"value": f.values, "frequency": f.shares}) for f in frequencies.values()]
    return pa.concat_tables(tables).replace_schema_metadata({"matchweight": json.dumps(about)})


def _read_frequencies(path: Path) -> dict[str, Frequencies]:
    try:
        table = pq.ParquetFile(path).read()
        about = json.loads(table.schema.metadata[b"matchweight"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MatchweightError(f"{path} is damaged. Remove it to recompute frequencies.") from error
    if about["version"] != FREQUENCIES_VERSION:
        raise MatchweightError(f"{path} is from a later release. Upgrade matchweight.")
    frequencies = {}
    for entry in about["columns"]:
        values, shares = (column.combine_chunks() for column in table[: entry["rows"]].columns)
        frequencies[entry["name"]] = Frequencies(values, shares, float(entry["unseen"]))
        table = table[entry["rows"] :]
    return frequencies


def read_settings(settings: SettingsLike) -> tuple[SettingsCreator, dict[str, Frequencies]]:
    """The model, and the frequencies that were saved beside it."""
    if isinstance(settings, dict):
        return SettingsCreator.from_dict(settings), {}
    if isinstance(settings, SettingsCreator):
        return settings, {}
    if not isinstance(settings, str | os.PathLike):
        raise MatchweightError(
            f"settings must be a SettingsCreator, a dict or a path, not {type(settings).__name__}."
        )
    model, frequencies = load_model(path := Path(settings))
    saved = {name.casefold() for name in frequencies}
    if missing := [name for name in model.counted if name.casefold() not in saved]:
        warn(
            f"No frequencies for {missing} were found in {frequencies_path(path).name}, so "
            "they are counted from these records. Weights may differ on other records."
        )
    return model, frequencies
