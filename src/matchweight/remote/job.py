"""A model bound to records that stay on a remote engine."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.cleaning.recipe import cleaned
from matchweight.engines.duckdb import DuckDBAPI
from matchweight.errors import check_names
from matchweight.kernel.compiling import Longs
from matchweight.linkage.job import Job, columns_used, possible_pairs, use_saved
from matchweight.model.frequencies import Frequencies, split_terms_name
from matchweight.model.rules import Rule
from matchweight.model.settings import SettingsCreator
from matchweight.model.weights import Scoring
from matchweight.remote.engine import RemoteEngine, RemoteWorkspace
from matchweight.remote.records import RemoteRecords
from matchweight.remote.shard import Reader
from matchweight.training.em import TrainingSession

PILOT_ROWS = 2000


class RemoteJob:
    """`pilot` is the same model on a sample, here. It finds faults before the engine meets them."""

    def __init__(
        self,
        tables: Sequence[Any],
        settings: SettingsCreator,
        frequencies: Mapping[str, Frequencies],
        engine: RemoteEngine,
        open_workspace: Callable[["RemoteJob"], RemoteWorkspace],
    ) -> None:
        self.engine = engine
        self.predictions: set[str] = set()  # tables of pairs that are known to be of these records
        with engine.scratch():
            self.remote = RemoteRecords(engine, [*map(engine.register, tables)], settings)
            empty = self.local(self.remote.schema.empty_table(), settings)
            self.settings, self.types = empty.settings, empty.records.types
            self._check(self.settings.rules)
            self.remote.load()
            self.sources = sorted(self.remote.sizes)
            if self.settings.duplicate_free_datasets != "all":
                known = [*self.sources, *self.remote.names]
                check_names(self.settings.duplicate_free_datasets, known, "table")
            self.pilot = self.local(self.remote.sample(PILOT_ROWS), self.settings)
            self.settings, self.records = self.pilot.settings, self.pilot.records
            self.sessions: list[TrainingSession] = self.pilot.sessions
            self.workspace = open_workspace(self)
            engine.keep(self.remote.table.relation)
        use_saved(self.workspace, self.settings, frequencies)

    @property
    def source_sizes(self) -> Longs:
        return np.array([self.remote.sizes[name] for name in self.sources], np.int64)

    @property
    def duplicate_free(self) -> list[int]:
        named = self.settings.duplicate_free_datasets
        return [at for at, name in enumerate(self.sources) if named == "all" or name in named]

    @property
    def scoring(self) -> Scoring:
        return self.pilot.scoring

    @property
    def link_only(self) -> bool:
        return self.settings.link_type == "link_only"

    @property
    def possible_pairs(self) -> int:
        return possible_pairs(self.source_sizes, self.link_only)

    def rules(self, given: Any) -> tuple[Rule, ...]:
        self._check(rules := self.pilot.rules(given))
        return rules

    def reader(self, settings: SettingsCreator | None = None, terms: bool = False) -> Reader:
        """With `terms`, text is compared by the frequencies of its terms in the whole table."""
        settings = settings or self.settings
        names = filter(split_terms_name, settings.counted if terms else [])
        frequencies = {name: self.workspace.frequencies(name) for name in names}
        return Reader(settings, self.remote.id_column, self.remote.source_column, frequencies)

    def local(self, table: pa.Table, settings: SettingsCreator) -> Job:
        """A job on this machine, on some of the records."""
        records = self.reader(settings).records(table, by_source=bool(settings.source_recipes))
        return Job.on(*cleaned(records, settings), settings, DuckDBAPI())

    def _check(self, rules: Sequence[Rule]) -> None:
        settings = self.settings
        self.remote.require(columns_used(settings.comparisons, rules))
        for recipe in [settings.cleaning_recipe, *settings.source_recipes.values()]:
            self.remote.require(rule.get("column", "") for rule in (recipe or {}).get("rules", []))
        self.engine.check(settings, rules, self.types)
