"""`dedupe` and `link`: from tables to entities, with no settings."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pyarrow.compute as pc

from matchweight.auto.modelling import build
from matchweight.auto.rationale import Overrides, Rationale
from matchweight.auto.recipes import DateFormats
from matchweight.engines.base import Engine, Registered
from matchweight.errors import MatchweightError, find_column
from matchweight.kinds.kind import Kind
from matchweight.linkage.job import open_job, read_columns, sources_of
from matchweight.model.frequencies import Frequencies
from matchweight.model.levels import check_probability
from matchweight.model.settings import SettingsCreator
from matchweight.model.storage import SettingsLike, read_settings
from matchweight.remote.engine import RemoteEngine
from matchweight.remote.opening import engine_for
from matchweight.runs.run import Run
from matchweight.runs.views import FreshView
from matchweight.tables.arrays import as_text, tidy
from matchweight.tables.naming import table_names
from matchweight.tables.records import Source


def dedupe(
    table: Any,
    *,
    id: str | None = None,
    kinds: Mapping[str, Kind | str] | None = None,
    ignore: Sequence[str] = (),
    date_formats: DateFormats | None = None,
    decimal: str | None = None,
    threshold: float | None = None,
    pair_budget: int | None = None,
    model: SettingsLike | None = None,
    engine: Engine | RemoteEngine | None = None,
) -> Run:
    """Find the rows of one table that are the same entity. Each option overrides one choice."""
    overrides = Overrides(
        id, kinds or {}, _names(ignore), {}, date_formats or {}, decimal, pair_budget
    )
    return _run([table], overrides, threshold, model, engine)


def link(
    *tables: Any,
    id: str | None = None,
    one_to_one: bool = False,
    duplicate_free: Sequence[str] | None = None,
    mapping: Mapping[str, str] | None = None,
    kinds: Mapping[str, Kind | str] | None = None,
    ignore: Sequence[str] = (),
    date_formats: DateFormats | None = None,
    decimal: str | None = None,
    threshold: float | None = None,
    pair_budget: int | None = None,
    model: SettingsLike | None = None,
    engine: Engine | RemoteEngine | None = None,
) -> Run:
    """Find the rows of several tables that are the same entity.

    `one_to_one` says that no table holds an entity twice, and `duplicate_free` names those that do
    not. With neither, that is judged from the data. `mapping` gives a later table's name for a
    column, and then the first table's.
    """
    if len(tables) < 2:
        raise MatchweightError("link needs two or more tables. For one table, use dedupe.")
    if one_to_one and duplicate_free is not None:
        raise MatchweightError("Give one-to-one or duplicate-free tables, not both.")
    free: list[str] | Literal["all"] | None
    free = "all" if one_to_one else None if duplicate_free is None else _names(duplicate_free)
    overrides = Overrides(
        id,
        kinds or {},
        _names(ignore),
        mapping or {},
        date_formats or {},
        decimal,
        pair_budget,
        free,
    )
    return _run(tables, overrides, threshold, model, engine)


def _names(given: Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _run(
    tables: Sequence[Any],
    overrides: Overrides,
    threshold: float | None,
    model: SettingsLike | None,
    engine: Engine | RemoteEngine | None,
) -> Run:
    if threshold is not None:
        check_probability(threshold, "The threshold")
    if overrides.pair_budget is not None and not 1 <= overrides.pair_budget < math.inf:
        raise MatchweightError(f"The pair budget must be at least 1, not {overrides.pair_budget}.")
    if isinstance(engine := engine_for(tables, engine), RemoteEngine):
        return _run_remotely(tables, overrides, threshold, model, engine)
    sources, engine = sources_of(tuple(tables), engine)
    names = table_names([each if isinstance(each, str | os.PathLike) else None for each in tables])
    sources = [
        Source(each.table, each.name or name) for each, name in zip(sources, names, strict=True)
    ]
    columns = [each.table.column_names for each in sources]
    overrides = _with_checked_mapping(overrides, columns, model)
    for source in sources:
        _check_id(overrides, source.table.column_names, source.name)
    if model is None:
        job, rationale = build(
            sources, replace(overrides, id=overrides.id or _own_id(sources)), engine
        )
    else:
        named = [Registered(each.table, each.name, engine) for each in sources]
        job, rationale = open_job(named, *_fitted(model, overrides, columns), engine), Rationale()
    if threshold is not None:
        job.settings.threshold_match_probability = threshold
    return Run(FreshView(job, rationale))


def _run_remotely(
    tables: Sequence[Any],
    overrides: Overrides,
    threshold: float | None,
    model: SettingsLike | None,
    engine: RemoteEngine,
) -> Run:
    from matchweight.remote.spark.backend import SparkBackend
    from matchweight.remote.spark.engine import SparkAPI
    from matchweight.runs.spark import SparkView, chosen_on_sample, own_id

    if not isinstance(engine, SparkAPI):
        raise engine.refusal("dedupe or link", "Use a Linker, or Spark, or one machine.")
    names = table_names([each.split(".")[-1] if isinstance(each, str) else None for each in tables])
    with engine.scratch():
        found = [engine.register(table) for table in tables]
        columns = [table.columns for table in found]
        overrides = _with_checked_mapping(overrides, columns, model)
        for table, name in zip(found, names, strict=True):
            table.name = table.name or name
            _check_id(overrides, table.columns, table.name)
        if model is None:
            overrides = replace(overrides, id=overrides.id or own_id(engine, found))
            frequencies: dict[str, Frequencies] = {}
            settings, rationale = chosen_on_sample(engine, found, overrides)
        else:
            (settings, frequencies), rationale = _fitted(model, overrides, columns), Rationale()
        if threshold is not None:
            settings.threshold_match_probability = threshold
        backend = SparkBackend(found, settings, frequencies, engine)
    return Run(SparkView(backend, rationale))


def _with_checked_mapping(
    overrides: Overrides, tables: Sequence[Sequence[str]], model: SettingsLike | None
) -> Overrides:
    """Each mapping must rename a column that a table has, to one that it can be compared with."""
    mapping, columns = {}, dict.fromkeys(name for names in tables for name in names)
    for given, target in overrides.mapping.items():
        theirs = find_column(given, columns, "any table")
        # A saved model has names of its own, and several columns may be given one new name.
        is_new = model is not None or list(overrides.mapping.values()).count(target) > 1
        ours = target if is_new else find_column(target, columns, "any table")
        if ours != theirs and all(ours in names for names in tables if theirs in names):
            raise MatchweightError(
                f"{theirs!r} cannot be mapped to {ours!r}, since its table has both. Rename one."
            )
        mapping[theirs] = ours
    return replace(overrides, mapping=mapping)


def _check_id(overrides: Overrides, columns: Sequence[str], table: str | None) -> None:
    if overrides.id:
        find_column(
            overrides.id, [overrides.mapping.get(name, name) for name in columns], repr(table)
        )


def _own_id(sources: Sequence[Source]) -> str | None:
    """A column called unique_id or id, if it tells every table's rows apart."""

    def identifies(source: Source, wanted: str) -> bool:
        names = [name for name in source.table.column_names if name.casefold() == wanted]
        if len(names) != 1 or source.table[names[0]].type.num_fields:
            return False
        return bool(
            pc.count_distinct(as_text(tidy(as_text(source.table[names[0]])))).as_py()
            == len(source.table)
        )

    if any(name.casefold() == "unique_id" for each in sources for name in each.table.column_names):
        return None
    spelt = (name for name in sources[0].table.column_names if name.casefold() == "id")
    return next(spelt, None) if all(identifies(each, "id") for each in sources) else None


def _fitted(
    model: SettingsLike, overrides: Overrides, tables: Sequence[Sequence[str]]
) -> tuple[SettingsCreator, dict[str, Frequencies]]:
    """A saved model, made to suit the options and tables with these columns."""
    if overrides.kinds or overrides.date_formats or overrides.decimal or overrides.pair_budget:
        raise MatchweightError(
            "Kinds, formats and the pair budget shape an automatic model. With a saved model, edit "
            "the model instead."
        )
    saved, frequencies = read_settings(model)
    read = read_columns(saved)
    for name in overrides.ignore:
        if name.casefold() in map(str.casefold, read):
            raise MatchweightError(
                f"The model reads {name!r}, so it cannot be ignored. Edit it out."
            )
    id_column = overrides.id or saved.unique_id_column_name
    known = [*read, *(name for names in tables for name in names), id_column]
    mapping = {
        theirs: find_column(ours, dict.fromkeys(known), "the model or any table")
        for theirs, ours in overrides.mapping.items()
    }
    settings = replace(
        saved,
        unique_id_column_name=id_column,
        column_mapping=saved.column_mapping | mapping,
        ignored_columns=[
            *saved.ignored_columns,
            *(find_column(n, known) for n in overrides.ignore),
        ],
    )
    if len(tables) == 1:
        settings.link_type, settings.duplicate_free_datasets = "dedupe_only", []
    elif overrides.duplicate_free is not None:
        settings.duplicate_free_datasets = overrides.duplicate_free
        settings.link_type = "link_only" if overrides.duplicate_free == "all" else "link_and_dedupe"
    elif settings.link_type == "dedupe_only":
        settings.link_type = "link_and_dedupe"
    return settings, frequencies
