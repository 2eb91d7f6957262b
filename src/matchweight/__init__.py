"""Find the rows that are the same person, firm or thing, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from matchweight.loading import without_collection
from matchweight.version import __version__ as __version__

if TYPE_CHECKING:
    from matchweight.blocking_rule_library import block_on as block_on
    from matchweight.engines.duckdb import DuckDBAPI as DuckDBAPI
    from matchweight.errors import MatchweightError as MatchweightError
    from matchweight.errors import MatchweightWarning as MatchweightWarning
    from matchweight.kinds.profiling import profile as profile
    from matchweight.linker.linker import Linker as Linker
    from matchweight.metrics.components import connected_components as connected_components
    from matchweight.metrics.gold import LabeledPairs as LabeledPairs
    from matchweight.model.column_expression import ColumnExpression as ColumnExpression
    from matchweight.model.settings import SettingsCreator as SettingsCreator
    from matchweight.neighbours.candidates import block as block
    from matchweight.neighbours.candidates import index as index
    from matchweight.remote.athena import AthenaAPI as AthenaAPI
    from matchweight.remote.spark.engine import SparkAPI as SparkAPI
    from matchweight.remote.trino import TrinoAPI as TrinoAPI
    from matchweight.report.explanation import Explanation as Explanation
    from matchweight.runs.decisions import Decisions as Decisions
    from matchweight.runs.run import Run as Run
    from matchweight.runs.start import dedupe as dedupe
    from matchweight.runs.start import link as link
    from matchweight.tables.files import read_table as read_table
    from matchweight.tables.reading import ReadOptions as ReadOptions
    from matchweight.tables.result import Result as Result
    from matchweight.tables.writing import write_table as write_table

# Public names and their homes. Each loads on first use, so that importing the package is instant.
_HOMES = {
    "ColumnExpression": "model.column_expression",
    "DuckDBAPI": "engines.duckdb",
    "AthenaAPI": "remote.athena",
    "SparkAPI": "remote.spark.engine",
    "TrinoAPI": "remote.trino",
    "block": "neighbours",
    "index": "neighbours",
    "LabeledPairs": "metrics",
    "Linker": "linker.linker",
    "Result": "tables.result",
    "Decisions": "runs.decisions",
    "Explanation": "report.explanation",
    "Run": "runs.run",
    "dedupe": "runs.start",
    "link": "runs.start",
    "SettingsCreator": "model.settings",
    "block_on": "blocking_rule_library",
    "connected_components": "metrics",
    "MatchweightError": "errors",
    "MatchweightWarning": "errors",
    "ReadOptions": "tables.reading",
    "profile": "kinds.profiling",
    "read_table": "tables.files",
    "write_table": "tables.writing",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'matchweight' has no attribute {name!r}")
    with without_collection():
        return getattr(import_module(f"matchweight.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
