"""A model bound to its records on an engine: what every step of linkage works on."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import cleaned, made_from
from matchweight.cleaning.rule import Audit
from matchweight.clustering.components import Edges
from matchweight.engines.base import Counting, Engine, Registered, Workspace
from matchweight.engines.duckdb import DuckDBAPI
from matchweight.engines.limits import check_memory
from matchweight.errors import MatchweightError, check_names, find_column
from matchweight.kernel.compiling import Longs, Rows
from matchweight.model.binding import bind_rule, bind_settings
from matchweight.model.comparisons import Comparison
from matchweight.model.frequencies import Frequencies
from matchweight.model.rules import Rule, rules_of
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import Listed, Scored
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import Records, Source
from matchweight.training.em import TrainingSession

Part = TypeVar("Part", Edges, Scored)

# Fitted to the peaks of real jobs: the libraries, copies of the compared text, and bytes a record.
LIBRARY_BYTES, COPIES, COLUMN_BYTES, RULE_BYTES = 400e6, 1, 30, 12
# A pair as it is stored, and while it is clustered into entities.
PAIR_BYTES, EDGE_BYTES = 20, 300


class AnyJob(Protocol):
    """A model and its records, on any engine: all that training by counts needs of them."""

    @property
    def settings(self) -> SettingsCreator: ...

    @property
    def workspace(self) -> Counting: ...

    @property
    def sessions(self) -> list[TrainingSession]: ...

    @property
    def scoring(self) -> Scoring: ...

    @property
    def duplicate_free(self) -> list[int]: ...

    @property
    def source_sizes(self) -> Longs: ...

    @property
    def possible_pairs(self) -> int: ...

    def rules(self, given: Any) -> tuple[Rule, ...]: ...


@dataclass(frozen=True)
class Job:
    """`copies` pairs each row beyond `max_identical_rows` with the first that is like it."""

    settings: SettingsCreator
    records: Records
    engine: Engine
    workspace: Workspace
    copies: Listed
    audit: Audit | None = None
    sessions: list[TrainingSession] = field(default_factory=list)  # each run of EM, for the charts

    @classmethod
    def open(cls, table_or_tables: Any, settings: SettingsCreator, engine: Engine | None) -> "Job":
        sources, engine = sources_of(table_or_tables, engine)
        source_column = settings.source_dataset_column_name
        link_only = settings.link_type == "link_only"
        if link_only and len(sources) == 1 and source_column not in sources[0].table.column_names:
            raise MatchweightError(
                f"link_only needs two or more tables, or one with a {source_column!r} column."
            )
        return cls.on(*cleaned(records_of(sources, settings), settings), settings, engine)

    @classmethod
    def on(
        cls, records: Records, audit: Audit | None, settings: SettingsCreator, engine: Engine
    ) -> "Job":
        """A job on records that are cleaned already."""
        settings = bind_settings(settings, records.table.column_names)
        what = f"These {len(records):,} records"
        remedy = "Leave out columns that you do not need"
        check_memory(_footprint(records, settings), engine.memory_bytes, what, remedy)
        workspace = engine.open(records, settings.link_type == "link_only")
        nobody = np.zeros(0, np.uint32)
        job = cls(settings, records, engine, workspace, Listed(nobody, nobody), audit)
        workspace.check(job.scoring, settings.rules)
        if settings.max_identical_rows:
            columns = columns_used(settings.comparisons)
            copies = workspace.set_aside_copies(columns, settings.max_identical_rows)
            if settings.link_type != "link_only":
                return replace(job, copies=Listed(*copies))
        return job

    def frozen(self) -> "Job":
        """The same, with a model that can no longer be trained or edited."""
        return replace(self, settings=self.settings.frozen())

    @property
    def duplicate_free(self) -> list[int]:
        """The numbers of the sources that hold no entity twice."""
        named, sources = self.settings.duplicate_free_datasets, self.records.sources
        if named == "all":
            return list(range(len(sources)))
        check_names(named, sources, "table")
        return [sources.index(name) for name in named]

    @property
    def scoring(self) -> Scoring:
        return Scoring.of(
            self.settings.comparisons, self.settings.probability_two_random_records_match
        )

    @property
    def source_sizes(self) -> Longs:
        return np.diff(self.records.source_ends, prepend=0)

    @property
    def possible_pairs(self) -> int:
        return possible_pairs(self.source_sizes, self.settings.link_type == "link_only")

    def held(self, parts: Iterable[Part]) -> Iterator[Part]:
        """Pairs that are to be clustered all together, for as long as memory has room for them."""
        taken, count = _footprint(self.records, self.settings), 0
        for part in parts:
            count += len(part.left)
            what = f"Clustering {count:,} or more pairs"
            remedy = "Tighten the blocking rules or the threshold, use connected components"
            check_memory(taken + count * EDGE_BYTES, self.engine.memory_bytes, what, remedy)
            yield part

    def check_disk(self) -> None:
        """Refuse to keep every blocked pair, if the temporary folder has no room for them."""
        folder, size = tempfile.gettempdir(), PAIR_BYTES + len(self.settings.comparisons)
        room, rules = shutil.disk_usage(folder).free, self.settings.rules
        if self.possible_pairs * size > room:
            counts = self.workspace.count_pairs(rules) or [self.possible_pairs]
            if sum(counts) * size > room:
                worst = f", most of them by {rules[np.argmax(counts)]}," if rules else ""
                raise MatchweightError(
                    f"Keeping all {sum(counts):,} pairs{worst} would take "
                    f"{sum(counts) * size / 1e9:,.1f} GB, and {folder} has {room / 1e9:,.1f} GB "
                    "free. Give a threshold, tighten the rules, or set TMPDIR to a larger disk."
                )

    def rules(self, given: Any) -> tuple[Rule, ...]:
        """Rules in any spelling, bound to these records and checked."""
        rules = tuple(bind_rule(rule, self.records.table.column_names) for rule in rules_of(given))
        self.workspace.check(Scoring.of([]), rules)
        return rules

    def rows_of_pairs(self, table: pa.Table) -> tuple[Rows, Rows]:
        """The records that a table of pairs names, by their ids and, if it has them, sources."""

        def rows(side: str) -> Rows:
            ids = find_column(f"{self.records.id_column}_{side}", table.column_names, "the pairs")
            sources = f"{self.records.source_column}_{side}"
            return self.records.rows_of(
                table[ids], table[sources] if sources in table.column_names else None
            )

        return rows("l"), rows("r")


def columns_used(comparisons: Sequence[Comparison], rules: Sequence[Rule] = ()) -> list[str]:
    parts: list[Comparison | Rule] = [*comparisons, *rules]
    return list(dict.fromkeys(name for part in parts for name in part.columns))


def possible_pairs(source_sizes: Longs, link_only: bool) -> int:
    sizes: list[int] = source_sizes.tolist()
    return (sum(sizes) ** 2 - sum(size**2 if link_only else size for size in sizes)) // 2


def use_saved(
    workspace: Counting,
    settings: SettingsCreator,
    frequencies: Mapping[str, Frequencies],
) -> None:
    """Saved frequencies, whose names may differ from these columns' in letter case."""
    spelling = {name.casefold(): name for name in settings.counted}
    workspace.use_frequencies(
        {spelling.get(name.casefold(), name): each for name, each in frequencies.items()}
    )


def sources_of(table_or_tables: Any, engine: Engine | None) -> tuple[list[Source], Engine]:
    """The tables as Arrow, and the engine: the one given, the one they carry, or the default."""
    tables = as_tables(table_or_tables)
    registered = [table for table in tables if isinstance(table, Registered)]
    sources = [
        Source(table.table, table.name)
        if isinstance(table, Registered)
        else Source(to_arrow(table))
        for table in tables
    ]
    return sources, engine or (registered[0].engine if registered else DuckDBAPI())


def records_of(sources: Sequence[Source], settings: SettingsCreator) -> Records:
    def mapped(table: pa.Table) -> pa.Table:
        names = table.column_names
        wanted = {old: new for old, new in settings.column_mapping.items() if new not in names}
        return table.rename_columns([wanted.get(name, name) for name in names])

    return Records(
        [Source(mapped(source.table), source.name) for source in sources],
        settings.unique_id_column_name,
        settings.source_dataset_column_name,
        linking=settings.link_type != "dedupe_only",
    )


def as_tables(table_or_tables: Any) -> Sequence[Any]:
    if not isinstance(table_or_tables, list | tuple):
        return [table_or_tables]
    if not table_or_tables:
        raise MatchweightError("There is no table to link.")
    first = table_or_tables[0]
    columns = isinstance(first, dict) and all(_is_column(values) for values in first.values())
    return [table_or_tables] if isinstance(first, dict) and not columns else table_or_tables


def _footprint(records: Records, settings: SettingsCreator) -> float:
    """The peak memory of a job, in bytes."""
    used = columns_used(settings.comparisons, settings.rules)
    compared = sum(records.table[name].nbytes for name in used)
    each = COLUMN_BYTES * len(used) + RULE_BYTES * len(settings.rules)
    return float(LIBRARY_BYTES + records.table.nbytes + COPIES * compared + each * len(records))


def _is_column(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def open_job(
    tables: Any, model: SettingsCreator, frequencies: dict[str, Frequencies], engine: Engine | None
) -> Job:
    job = Job.open(tables, model, engine)
    use_saved(job.workspace, job.settings, frequencies)
    return job


def model_columns(settings: SettingsCreator) -> list[str]:
    return columns_used(settings.comparisons, settings.rules)


def read_columns(settings: SettingsCreator) -> list[str]:
    """The input columns that comparisons and blocking rules depend on."""
    origins = made_from(settings)
    return list(dict.fromkeys(origins.get(name, name) for name in model_columns(settings)))
