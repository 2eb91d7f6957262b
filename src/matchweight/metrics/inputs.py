"""Reading tables of pairs and of clusters, ours or another tool's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import is_among
from matchweight.cleaning.missing import is_marker
from matchweight.errors import MatchweightError, find_column
from matchweight.kernel.compiling import Codes, Floats
from matchweight.metrics.groups import Integers, encode_ids
from matchweight.metrics.keys import Keys
from matchweight.model.weights import to_probability
from matchweight.plan.pairs import LINK_TYPE_KEY, Scored
from matchweight.tables.arrays import as_text, plain, tidy, to_numpy, whole
from matchweight.tables.frames import to_arrow
from matchweight.tables.records import Records

PROBABILITIES = ("link_probability", "match_probability", "match_weight")
SCORES = (*PROBABILITIES, "score", "similarity")
DECISIONS = ("is_match", "match")
PLAIN_ENDS = ("left_id", "right_id")


@runtime_checkable
class PairsOfRecords(Protocol):
    """Predictions, which know every record and can give their pairs as row numbers."""

    records: Records
    schema: pa.Schema

    def parts(self) -> Iterator[Scored]: ...


@dataclass(frozen=True)
class KeyColumns:
    """What the columns that name a record are called. With no `id`, the usual names are tried."""

    id: str | None = None
    source: str = "source_dataset"

    def of_pairs(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """The id columns and any source columns."""
        stems = [n[:-2] for n in names if n.endswith("_l") and n[:-2] != self.source]
        wanted = [[f"{stem}_l", f"{stem}_r"] for stem in (self.id or "unique_id", *stems)]
        wanted.insert(1, list(PLAIN_ENDS))
        ids = next((each for each in wanted if set(each) <= set(names)), wanted[0])
        sources = [f"{self.source}_l", f"{self.source}_r"]
        found = [find_column(name, names, "the pairs") for name in ids]
        return found, sources if set(sources) <= set(names) else []

    def of_records(self, names: Sequence[str], where: str) -> tuple[list[str], list[str]]:
        wanted = [self.id or "unique_id", "unique_id", "record_id", "id"]
        only = [name for name in names if name != self.source]
        found = next((n for n in wanted if n in names), only[0] if len(only) == 1 else wanted[0])
        return [find_column(found, names, where)], [self.source] if self.source in names else []

    def given(self, id_column: str | None, names: Sequence[str], suffix: str = "") -> "KeyColumns":
        """These, with the caller's id column if there is one, which must exist."""
        if id_column is None:
            return self
        found = find_column(id_column + suffix, names)
        return KeyColumns(found.removesuffix(suffix), self.source)


def keys_in(table: pa.Table, ids: list[str], sources: list[str]) -> Keys:
    return Keys.of([table[name] for name in ids], [table[name] for name in sources])


def numbers_in(table: pa.Table, name: str) -> Floats:
    """A column of numbers or booleans, or the text of either, with NaN for what is missing."""
    values = tidy(whole(plain(table[name])))
    try:
        try:
            return to_numpy(values.cast(pa.float64()), np.nan)
        except pa.ArrowInvalid:
            values = pc.utf8_trim_whitespace(values)
            for spelling, digit in (("y|yes", "1"), ("n|no", "0")):
                values = pc.replace_substring_regex(values, f"(?i)^({spelling})$", digit)
            return to_numpy(values.cast(pa.bool_()).cast(pa.float64()), np.nan)
    except pa.ArrowException as error:
        raise MatchweightError(f"{name!r} must hold numbers, or true and false: {error}") from None


def groups_in(table: pa.Table, name: str) -> Codes:
    """A code for each distinct value of a column, and -1 for what is missing."""
    values = whole(plain(table[name]))
    if pa.types.is_integer(values.type):
        return encode_ids(values)[0]
    codes, names = encode_ids(pc.utf8_trim_whitespace(as_text(tidy(values))))
    # Else all the records marked "N/A" would be taken for one entity.
    kept = ~(is_marker(names) | is_among(names, ("NA", "NULL")))
    return np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)[codes]


@dataclass(frozen=True)
class PairTable:
    """Pair i joins the mentions `left[i]` and `right[i]` of `keys`. A NaN score is undecided.

    Keys that are not paired are all the records that there are.
    """

    keys: Keys
    left: Integers
    right: Integers
    columns: KeyColumns
    score_column: str | None
    scores: Floats
    ranks: Floats | None = None
    is_link: bool | None = None

    def passing(self, threshold: float | None) -> float:
        """The least score of a match: even odds if the scores say which those are, else any."""
        if threshold is None:
            if self.score_column == "match_weight":
                return 0.0
            return 0.5 if self.score_column in (*PROBABILITIES, *DECISIONS) else -np.inf
        if self.score_column is None:
            raise MatchweightError(f"A threshold needs scores, in one of the columns {SCORES}.")
        is_probability = self.score_column in PROBABILITIES[:2]
        if np.isnan(threshold) or (is_probability and not 0 <= threshold <= 1):
            raise MatchweightError(f"{threshold} is no threshold for {self.score_column!r}.")
        return threshold

    @property
    def probabilities(self) -> Floats:
        """1 for every pair, if the scores say nothing of probability."""
        if self.score_column == "match_weight":
            return to_probability(self.scores)
        return self.scores if self.score_column in PROBABILITIES else np.ones(len(self.scores))


def read_pairs(
    pairs: Any,
    columns: KeyColumns,
    id_column: str | None = None,
    score_column: str | None = None,
    usual_scores: Sequence[str] = SCORES,
) -> PairTable:
    table = None if isinstance(pairs, PairsOfRecords) else to_arrow(pairs)
    schema = pairs.schema if table is None else table.schema
    if score_column is None:
        score_column = next((name for name in usual_scores if name in schema.names), None)
    else:
        score_column = find_column(score_column, schema.names, "the pairs")
    stated = (schema.metadata or {}).get(LINK_TYPE_KEY)
    is_link = None if stated is None else stated == b"link_only"
    if table is None:
        records = pairs.records
        columns = KeyColumns(records.id_column, records.source_column or columns.source)
        if score_column in (None, "match_probability", "match_weight"):
            parts = [(part.left, part.right, part.weight) for part in pairs.parts()]
            nothing = (np.zeros(0, np.uint32), np.zeros(0, np.uint32), np.zeros(0))
            left, right, weights = map(np.concatenate, zip(nothing, *parts, strict=True))
            scores = to_probability(weights) if score_column == "match_probability" else weights
            keys = Keys.of_records(records)
            return PairTable(keys, left, right, columns, score_column, scores, None, is_link)
        table = to_arrow(pairs)
    if not table.num_columns:  # as from an empty list
        table = pa.table({"unique_id_l": pa.nulls(0), "unique_id_r": pa.nulls(0)})
    columns = columns.given(id_column, table.column_names, "_l")
    ids, sources = columns.of_pairs(table.column_names)
    places = np.arange(len(table), dtype=np.uint32)
    return PairTable(
        keys_in(table, ids, sources),
        places,
        places + np.uint32(len(table)),
        KeyColumns(ids[0][:-2] if ids[0].endswith("_l") else None, columns.source),
        score_column,
        numbers_in(table, score_column) if score_column else np.zeros(len(table)),
        numbers_in(table, "rank") if "rank" in table.column_names else None,
        is_link,
    )


@dataclass(frozen=True)
class ClusterTable:
    """Records, and the code of each one's cluster. A record with no cluster is one by itself."""

    keys: Keys
    clusters: Codes
    cluster_ids: pa.Array


def read_clusters(clusters: Any, columns: KeyColumns, id_column: str | None = None) -> ClusterTable:
    table = to_arrow(clusters)
    name = find_column("cluster_id", table.column_names, "the clusters")
    others = [each for each in table.column_names if each != name]
    keys = keys_in(table, *columns.given(id_column, others).of_records(others, "the clusters"))
    return ClusterTable(keys, alone_if_missing(groups_in(table, name)), whole(table[name]))


def alone_if_missing(groups: Codes) -> Codes:
    missing = groups < 0
    if not missing.any():
        return groups
    return np.where(missing, groups.max() + np.cumsum(missing, dtype=np.int32), groups)


def require_distinct(records: Integers, keys: Keys, where: str) -> None:
    repeated = np.bincount(records) > 1
    if repeated.any():
        ids = keys.ids.filter(pa.array(repeated[records])).unique()[:3].to_pylist()
        raise MatchweightError(
            f"The ids {ids} repeat in {where}. If they are records of different tables, say "
            "which in a source_dataset column."
        )
