"""Which columns are worth comparing, and which only repeat or number the rows."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.recipe import Recipe
from matchweight.kernel.hashing import draw
from matchweight.kinds.kind import ColumnProfile, Kind, Profile
from matchweight.plan.pairs import DEFAULT_SEED
from matchweight.tables.arrays import as_text, to_numpy
from matchweight.tables.records import Records

SAMPLE_ROWS = 2000
# Below this many rows, a column's values say too little about it to leave it out.
ENOUGH_ROWS = 20
REPEATED_WORDS = 0.6
MOST_COMPARED = 40
_ONE_VALUE = "it has one value"
# A result's own columns, also as they are renamed to make way for others of the same name.
_OURS = r"(?:entity_)*(?:{})(?:_input)*"


def sample_rows(records: Records, count: int) -> np.ndarray:
    """The same random rows, in order, however the input was ordered."""
    if len(records) <= count:
        return np.arange(len(records), dtype=np.uint32)
    return np.sort(np.argpartition(draw(records.hashes, DEFAULT_SEED), count)[:count]).astype(
        np.uint32
    )


def earlier_results(names: list[str], chosen: Collection[str]) -> dict[str, str]:
    """The columns that a run's clusters or entities add, each with the reason to leave it out.

    As evidence they would only repeat that run's verdicts, and its mistakes.
    """
    folded = {name.casefold() for name in names}
    if not any(re.fullmatch(_OURS.format("cluster_id"), name) for name in folded):
        return {}
    made = "|".join(
        ["cluster_id", "confidence", "records", *(f"{re.escape(n)}_from" for n in folded)]
    )
    wanted = {name.casefold() for name in chosen}
    return {
        name: "an earlier run wrote it"
        for name in names
        if re.fullmatch(_OURS.format(made), name.casefold()) and name.casefold() not in wanted
    }


def left_out(
    records: Records, profile: Profile, recipe: Recipe, chosen: set[str]
) -> dict[str, str]:
    """The columns not to compare, each with its reason. Those `chosen` by the user are kept."""
    reasons = {}
    for column in profile:
        reason = _useless(column, records, recipe)
        if reason and (column.name not in chosen or not column.filled):
            reasons[column.name] = reason
    if len(reasons) == len(profile.columns):  # identical rows, which are still to be compared
        reasons = {name: why for name, why in reasons.items() if why != _ONE_VALUE}
    rest = [column for column in profile if column.name not in reasons]
    if len(records) >= ENOUGH_ROWS:
        reasons |= {k: v for k, v in _repeated(rest, records, recipe).items() if k not in chosen}
    rest = [column for column in rest if column.name not in reasons]
    for column in sorted(rest, key=lambda column: column.bits, reverse=True)[MOST_COMPARED:]:
        reasons[column.name] = f"{MOST_COMPARED} other columns say more"
    return reasons


def _useless(column: ColumnProfile, records: Records, recipe: Recipe) -> str | None:
    if column.kind is Kind.EMPTY or not column.filled:
        return "it is empty"
    values = records.table[recipe.cleaned(column.name)]
    if pa.types.is_nested(values.type):
        return None
    ends = np.cumsum(list(records.table_sizes.values()))
    tables = [
        values[end - size : end]
        for end, size in zip(ends, records.table_sizes.values(), strict=True)
        if size
    ]
    if any(table.null_count == len(table) for table in tables):
        return "it is empty in one table"
    if (
        len(records) >= ENOUGH_ROWS
        and column.distinct <= 2 * len(tables)
        and all(pc.count_distinct(table).as_py() == 1 for table in tables)
    ):
        is_shared = pc.count_distinct(values).as_py() == 1
        return _ONE_VALUE if is_shared else f"{_ONE_VALUE} in each table"
    if column.kind.may_number_rows and all(map(_counts_rows, tables)):
        return "it numbers the rows"
    return column.kind.why_useless(values) if len(records) >= ENOUGH_ROWS else None


def _counts_rows(values: pa.ChunkedArray) -> bool:
    """Whether these are distinct and nearly consecutive numbers, perhaps after one prefix."""
    pattern = r"^(?P<prefix>\D{0,12})(?P<number>\d{1,15})$"
    if values.null_count or pc.extract_regex(as_text(values[:100]), pattern).null_count:
        return False
    parts = pc.extract_regex(as_text(values), pattern)
    if parts.null_count or len(parts.field("prefix").unique()) > 1:
        return False
    numbers = np.sort(to_numpy(parts.field("number").cast(pa.int64())))
    spread = numbers[-1] - numbers[0] + 1
    return bool(
        np.diff(numbers).all() and spread <= len(numbers) * (1 if len(numbers) < ENOUGH_ROWS else 3)
    )


def _repeated(columns: list[ColumnProfile], records: Records, recipe: Recipe) -> dict[str, str]:
    """Columns whose words mostly stand in shorter ones too, like a full name beside its parts."""
    rows = sample_rows(records, SAMPLE_ROWS)
    words = {}
    for column in columns:
        values = records.take(recipe.cleaned(column.name), rows)
        if not pa.types.is_nested(values.type) and column.distinct > 2:
            lists = pc.utf8_split_whitespace(
                pc.replace_substring_regex(as_text(values), r"(^|[^\pL\d])0*(\w)", r" \2")
            )
            tokens, owners = lists.flatten(), as_text(pc.list_parent_indices(lists))
            tagged = pc.binary_join_element_wise(tokens, owners, pa.scalar(" ", pa.large_string()))
            words[column.name] = tagged.filter(pc.greater(pc.binary_length(tokens), 0))
    filled = {column.name: max(column.filled, 1) / column.rows for column in columns}
    length = {name: len(found) / filled[name] for name, found in words.items()}
    reasons = {}
    for name in reversed(sorted(words, key=lambda name: round(length[name] / len(rows), 1))):  # noqa: C413
        if len(words[name]) < ENOUGH_ROWS:
            continue
        found = {
            other: to_numpy(pc.is_in(words[name], words[other]))
            for other in words
            if other != name and other not in reasons and length[other] <= 1.1 * length[name]
        }
        parts = {other: held for other, held in found.items() if held.mean() > 0.15}
        if parts and np.any(list(parts.values()), axis=0).mean() > REPEATED_WORDS:
            reasons[name] = f"it repeats {', '.join(parts)}"
    return reasons
