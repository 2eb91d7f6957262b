"""Which engine some tables are for, and its backend. Each engine is imported only if it is used."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from matchweight.engines.base import Engine
from matchweight.linkage.backend import Backend
from matchweight.model.frequencies import Frequencies
from matchweight.model.settings import SettingsCreator
from matchweight.remote.engine import RemoteEngine, RemoteTable


def engine_for(tables: Any, engine: Engine | RemoteEngine | None) -> Engine | RemoteEngine | None:
    """The engine that was given, or else any remote one that the tables are on."""
    if engine is not None:
        return engine
    for table in tables if isinstance(tables, list | tuple) else [tables]:
        if isinstance(table, RemoteTable):
            return table.engine
        if type(table).__module__.startswith("pyspark.sql"):
            from matchweight.remote.spark.engine import SparkAPI

            return SparkAPI(table.sparkSession)
    return None


def open_remote(
    tables: Sequence[Any],
    settings: SettingsCreator,
    frequencies: Mapping[str, Frequencies],
    engine: RemoteEngine,
) -> Backend:
    from matchweight.remote.backend import RemoteBackend
    from matchweight.remote.job import RemoteJob
    from matchweight.remote.spark.backend import SparkBackend
    from matchweight.remote.spark.engine import SparkAPI
    from matchweight.remote.trino import TrinoAPI
    from matchweight.remote.trino_workspace import TrinoWorkspace

    if isinstance(engine, SparkAPI):
        return SparkBackend(tables, settings, frequencies, engine)
    assert isinstance(engine, TrinoAPI)
    workspace = partial(TrinoWorkspace, engine)
    return RemoteBackend(RemoteJob(tables, settings, frequencies, engine, workspace))
