"""What reviewers decided: a log in SQLite, beside a run's generations.

It names records by key and holds none of their values. Nothing in it is ever changed: an undo is
one more entry, and only `erase` deletes.
"""

import getpass
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

import pyarrow as pa

from matchweight.errors import MatchweightError, check_names
from matchweight.metrics.gold import LabeledPairs
from matchweight.model.settings import SettingsCreator
from matchweight.tables.naming import Key as Key

FORMAT_VERSION = 1
FILE = "decisions.sqlite"
Verdict = Literal["match", "no_match", "unsure"]
Kind = Literal["pair", "scenario", "merge", "split"]
VERDICTS: dict[Kind, tuple[Verdict, ...]] = {
    "pair": ("match", "no_match", "unsure"),
    "scenario": ("match", "no_match", "unsure"),
    "merge": ("match",),
    "split": ("no_match",),
}
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    who TEXT NOT NULL,
    kind TEXT NOT NULL,
    verdict TEXT,
    scenario TEXT,
    levels TEXT,
    undoes INTEGER UNIQUE REFERENCES entries ON DELETE CASCADE
);
CREATE TABLE IF NOT EXISTS records (
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
    side INTEGER NOT NULL,
    source TEXT NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (entry, source, id)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Decision:
    """A verdict on each record of `left` with each of `right`, or on a whole scenario.

    `levels` is the `levels_of` the model that named the scenario. The log gives the `number`
    and the time.
    """

    kind: Kind
    verdict: Verdict
    left: tuple[Key, ...] = ()
    right: tuple[Key, ...] = ()
    scenario: str | None = None
    levels: str | None = None
    who: str = ""
    at: str = ""
    number: int = 0

    def __post_init__(self) -> None:
        check_names([self.kind], VERDICTS, "kind of decision")
        check_names([self.verdict], VERDICTS[self.kind], f"verdict on a {self.kind}")
        keys = (*self.left, *self.right)
        if self.kind == "scenario":
            if keys or not (self.scenario and self.levels):
                raise MatchweightError("A scenario's decision needs its name and levels only.")
        elif not (self.left and self.right) or len(set(keys)) < len(keys):
            raise MatchweightError(f"A {self.kind} needs different records on each of two sides.")
        elif self.kind == "pair" and len(keys) > 2:
            raise MatchweightError("A pair is two records. For more, use a merge or a split.")

    @cached_property
    def pairs(self) -> list[tuple[Key, Key]]:
        return [(min(pair), max(pair)) for pair in product(self.left, self.right)]


class Decisions:
    """The log of a run folder. A write is on disk when it returns, and takes no lock on the run."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = Path(folder) / FILE

    def create(self) -> None:
        """Start an empty log, unless there is one."""
        with self._connected():
            pass

    def add(self, *decisions: Decision) -> list[Decision]:
        """Log all of these or none, and return them with their numbers."""
        logged = []
        with self._writing() as database:
            for given in decisions:
                new = replace(given, who=given.who or getpass.getuser(), at=_now())
                (number,) = database.execute(
                    "INSERT INTO entries (at, who, kind, verdict, scenario, levels) "
                    "VALUES (:at, :who, :kind, :verdict, :scenario, :levels) RETURNING number",
                    vars(new),
                ).fetchone()
                sides = enumerate((new.left, new.right))
                database.executemany(
                    "INSERT INTO records VALUES (?, ?, ?, ?)",
                    [(number, side, *key) for side, keys in sides for key in keys],
                )
                logged.append(replace(new, number=number))
        return logged

    def undo(self, number: int, who: str = "") -> None:
        """Withdraw a decision, so that any earlier one on the same records stands again."""
        with self._writing() as database:
            done = database.execute(
                "INSERT OR IGNORE INTO entries (at, who, kind, undoes) SELECT ?, ?, 'undo', number "
                "FROM entries WHERE number = ? AND kind != 'undo'",
                (_now(), who or getpass.getuser(), number),
            )
            if not done.rowcount:
                raise MatchweightError(f"There is no decision {number} to undo.")

    def erase(self, keys: Iterable[Key]) -> None:
        """Leave no trace of these records. A merge or split still holds for its other records."""
        if not self.path.exists():
            return
        with self._writing() as database:
            database.executemany("DELETE FROM records WHERE source = ? AND id = ?", keys)
            database.execute(
                "DELETE FROM entries WHERE kind IN ('pair', 'merge', 'split') AND number NOT IN "
                "(SELECT entry FROM records GROUP BY entry HAVING count(DISTINCT side) = 2)"
            )
        with self._connected() as database:
            database.execute("VACUUM")

    @property
    def last(self) -> int:
        """The number of the newest entry, or 0. It grows with each decision and undo."""
        if not self.path.exists():
            return 0
        with self._connected() as database:
            return int(database.execute("SELECT total(seq) FROM sqlite_sequence").fetchone()[0])

    def standing(self) -> "StandingDecisions":
        """The decisions that have not been undone, as of one moment."""
        if not self.path.exists():
            return StandingDecisions((), 0)
        with self._connected() as database:
            database.execute("BEGIN")
            sides: dict[tuple[int, int], list[Key]] = {}
            for entry, side, *key in database.execute("SELECT * FROM records ORDER BY rowid"):
                sides.setdefault((entry, side), []).append(Key(*key))
            entries = database.execute(
                "SELECT kind, verdict, scenario, levels, who, at, number FROM entries "
                "WHERE kind != 'undo' AND number NOT IN "
                "(SELECT undoes FROM entries WHERE undoes IS NOT NULL) ORDER BY number"
            ).fetchall()
            (last,) = database.execute("SELECT total(seq) FROM sqlite_sequence").fetchone()
        decisions = []
        for kind, verdict, scenario, levels, who, at, number in entries:
            left, right = (tuple(sides.get((number, side), ())) for side in (0, 1))
            decisions.append(
                Decision(kind, verdict, left, right, scenario, levels, who, at, number)
            )
        return StandingDecisions(tuple(decisions), int(last))

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                # A rollback journal, unlike a write-ahead log, keeps no erased key after a commit.
                for pragma in ("synchronous = EXTRA", "secure_delete = ON", "foreign_keys = ON"):
                    database.execute(f"PRAGMA {pragma}")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version == 0:
                    database.executescript(_SCHEMA)
                elif version != FORMAT_VERSION:
                    raise MatchweightError(
                        f"{self.path} has format version {version}, and this release reads "
                        f"version {FORMAT_VERSION}. Upgrade matchweight."
                    )
                yield database
        except (sqlite3.Error, OSError) as error:
            raise MatchweightError(f"Cannot use {self.path}: {error}.") from error


@dataclass(frozen=True)
class StandingDecisions:
    """Decisions, oldest first, up to entry `last`. Of several on one thing, the newest holds."""

    decisions: Sequence[Decision]
    last: int

    def pairs(self) -> dict[tuple[Key, Key], Decision]:
        """What holds for each pair, the lesser key first, counting merges and splits."""
        return self._pairs

    @cached_property
    def _pairs(self) -> dict[tuple[Key, Key], Decision]:
        return {pair: decision for decision in self.decisions for pair in decision.pairs}

    @cached_property
    def keys(self) -> set[Key]:
        """The records that the decisions name."""
        return {key for each in self.decisions for key in (*each.left, *each.right)}

    def without(self, keys: Iterable[Key]) -> "StandingDecisions":
        """As it will be once the log has erased these records."""
        gone, kept = set(keys), []
        for each in self.decisions:
            left, right = (
                tuple(key for key in side if key not in gone) for side in (each.left, each.right)
            )
            if each.scenario or (left and right):
                kept.append(replace(each, left=left, right=right))
        return StandingDecisions(kept, self.last)

    def scenarios(self, model: SettingsCreator) -> dict[str, Decision]:
        """What holds for each scenario, if it was decided under this model's levels."""
        levels = levels_of(model)
        return {d.scenario: d for d in self.decisions if d.scenario and d.levels == levels}

    def table(self) -> pa.Table:
        """A row for each pair. `clerical_match_score` is 1, 0, or null for unsure."""
        pairs = self.pairs()
        texts = {
            f"{name}_{side}": [pair[end][part] for pair in pairs]
            for end, side in enumerate("lr")
            for part, name in enumerate(("source_dataset", "unique_id"))
        }
        for name in ("verdict", "kind", "who", "at"):
            texts[name] = [getattr(decision, name) for decision in pairs.values()]
        scores = [{"match": 1.0, "no_match": 0.0}.get(verdict) for verdict in texts["verdict"]]
        table = pa.table({name: pa.array(each, pa.string()) for name, each in texts.items()})
        return table.append_column("clerical_match_score", pa.array(scores, pa.float64()))

    def labeled_pairs(self) -> LabeledPairs:
        """The pairs that were judged, as labels for `linker.evaluation` and the metrics."""
        return LabeledPairs.from_table(self.table())


def levels_of(model: SettingsCreator) -> str:
    """A digest that stays the same while a scenario's name keeps its meaning."""
    conditions = [
        [(level.to_dict()["sql_condition"], level.is_null_level) for level in comparison.levels]
        for comparison in model.comparisons
    ]
    return hashlib.sha256(json.dumps(conditions).encode()).hexdigest()[:16]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
