"""What the library needs of an engine."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import pyarrow as pa

from matchweight.kernel.compiling import Codes, Floats, Rows
from matchweight.model.frequencies import Frequencies
from matchweight.model.rules import Rule
from matchweight.model.weights import Scoring
from matchweight.plan.pairs import Blocked, PairSource, Sampled, Scored
from matchweight.plan.patterns import Patterns
from matchweight.tables.records import Records
from matchweight.tables.result import Result


class Counting(Protocol):
    """What every engine answers of a set of records. Only counts leave it, never a row.

    `step` says what the work is for, in a progress bar.
    """

    def count_pairs(self, rules: Sequence[Rule]) -> list[int]:
        """How many pairs each rule adds to those before it."""

    def largest_blocks(self, rule: Rule, count: int) -> pa.Table: ...

    def count_patterns(self, scoring: Scoring, pairs: Blocked | Sampled, step: str) -> Patterns: ...

    def frequencies(self, name: str) -> Frequencies: ...

    def use_frequencies(self, frequencies: Mapping[str, Frequencies]) -> None:
        """Take these in place of the records' own."""


class Workspace(Counting, Protocol):
    """Records on this machine, whose rows and pairs can be listed."""

    def check(self, scoring: Scoring, rules: Sequence[Rule]) -> None:
        """Refuse, before any long work, whatever cannot run on these records."""

    def count_patterns(self, scoring: Scoring, pairs: PairSource, step: str) -> Patterns: ...

    def score(
        self, scoring: Scoring, pairs: PairSource, threshold: float, step: str
    ) -> Iterator[Scored]:
        """The pairs whose weight reaches the threshold."""

    def codes(self, value: str) -> Codes:
        """For each record, a number that is equal where the value is, or -1 for null."""

    def set_aside_copies(self, columns: Sequence[str], most: int) -> tuple[Rows, Rows]:
        """Leave out of blocking and frequencies all but `most` of any rows equal in these columns.

        Returns the first copy of each row left out, and those rows.
        """

    def rarity(self, column: str) -> Floats:
        """For each record, -log2 of its value's frequency, or NaN."""


class Engine(Protocol):
    @property
    def memory_bytes(self) -> float: ...

    def open(self, records: Records, link_only: bool) -> Workspace: ...


class Registered(Result):
    """An input table that carries its name and its engine to the `Linker`."""

    def __init__(self, table: pa.Table, name: str | None, engine: Engine) -> None:
        super().__init__(table.schema, lambda: iter(table.to_batches()), len(table))
        self.table, self.name, self.engine = table, name, engine
