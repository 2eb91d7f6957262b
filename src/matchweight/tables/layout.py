"""Where the records lie in a grid of cells: the header, and any titles, units or totals around."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError
from matchweight.tables.reading import count_of

Row = Sequence[str]
ROWS_EXAMINED = 200

_UNIT = re.compile(
    r"[(\[].{1,20}[)\]]|[$€£¥%]|°[cf]|[dmy]{2,4}([-/. ][dmy]{2,4}){2}"
    r"|[kcm]?[gm]|m?l|m?s|min|h|lbs?|kwh|[mg]b|years?|yrs|months|days|usd|eur|gbp",
    re.IGNORECASE,
)
_DASHES = re.compile(r"[-–—=\s]*")
_TOTAL = re.compile(r"(grand )?totals?|sum", re.IGNORECASE)
_ROWS_COMPARED = 50


class Header(NamedTuple):
    row: int  # From 1, or 0 where there is none.
    cells: Row
    doubts: tuple[str, ...] = ()


class Body(NamedTuple):
    table: pa.Table
    empty_rows: int
    doubts: tuple[str, ...]


def filled(row: Row) -> list[int]:
    """The positions of the cells that hold something."""
    return [at for at, cell in enumerate(row) if cell.strip()]


def find_header(rows: Sequence[Row], chosen: int | None) -> Header:
    """The chosen row, or else the first one that is neither empty nor a title."""
    written = [at for at, row in enumerate(rows) if filled(row)]
    if not written:
        raise MatchweightError("It is empty.")
    if chosen == 0:
        return Header(0, [])
    if chosen is not None:
        if chosen - 1 not in written:
            raise MatchweightError(f"Row {chosen} is empty, so it cannot be the header.")
        return Header(chosen, rows[chosen - 1])
    widths = sorted(len(filled(rows[at])) for at in written)
    # A high rank, not the greatest, so that one overlong row does not make the header a title.
    width = widths[-1 if len(widths) < 3 else len(widths) * 9 // 10 - 1]
    at = next(at for at in written if not _is_title(rows, at, width))
    titles = written.index(at)
    doubt = (
        f"Took {count_of(titles, 'row')} above the header for a title; "
        "if that is wrong, set --header-row."
    )
    return Header(at + 1, rows[at], (doubt,) if titles else ())


def _is_title(rows: Sequence[Row], at: int, width: int) -> bool:
    cells = filled(rows[at])
    # Data frames are saved with an unnamed first column.
    if len(cells) >= width or cells == list(range(1, width)):
        return False
    stands_apart = at + 1 < len(rows) and not filled(rows[at + 1])
    return stands_apart or len(cells) <= width / 2


def name_columns(header: Row, columns: Sequence[pa.ChunkedArray]) -> Body:
    """Text columns under their tidied names, less empty unnamed columns and rows of no record."""
    named: dict[str, pa.ChunkedArray] = {}
    doubts = []
    given = [" ".join(cell.split()) for cell in header]
    for at, column in enumerate(columns):
        wanted = given[at] if at < len(given) else ""
        if not wanted and pc.all(_is_blank(column), min_count=0).as_py():
            continue
        name = stem = wanted or f"column_{at + 1}"
        copy = 1
        while name in named or (name != wanted and name in given):
            copy += 1
            name = f"{stem}_{copy}"
        if wanted and name != wanted:
            doubts.append(f"A repeated column {wanted!r} is called {name!r}.")
        named[name] = column
    table = pa.table(named)
    written = _without_empty_rows(table)
    kept, notes = without_margins(written)
    return Body(kept, table.num_rows - written.num_rows, (*doubts, *notes))


def _without_empty_rows(table: pa.Table) -> pa.Table:
    empty = pa.repeat(True, table.num_rows)
    for column in table.columns:
        empty = pc.and_(empty, _is_blank(column))
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_is_space(column).fill_null(True)


def without_margins(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """A row is dropped only if the other rows prove what it is. Says what it did, or suspects."""
    notes = []
    if units := _units(table):
        table = table[1:]
        notes.append(f"Skipped a row of units under the header: {', '.join(units)}.")
    last = _cells(table, -1)
    labels = [name for name, cell in last.items() if _TOTAL.fullmatch(cell.strip(" :"))]
    if labels and labels[0] == next(iter(last)):
        figures = {name: cell for name, cell in last.items() if name != labels[0]}
        is_numeric = not any(re.search(r"[^\W\d]", cell) for cell in figures.values())
        if is_numeric and any(_sums_the_rest(table[name]) for name in figures):
            table = table[:-1]
            notes.append("Skipped its last row, which is the total of the others.")
        elif len(last) < table.num_columns:
            notes.append(
                "Its last row looks like a total. It is kept; if it is no record, delete it."
            )
    return table, notes


def _cells(table: pa.Table, at: int) -> dict[str, str]:
    """The cells of a row that hold more than a dash."""
    row = {name: table[name][at].as_py() for name in table.column_names} if len(table) else {}
    return {name: cell.strip() for name, cell in row.items() if not _DASHES.fullmatch(cell or "")}


def _units(table: pa.Table) -> list[str]:
    """The first row's cells, if each is a unit above a column of figures."""
    first = _cells(table, 0)
    below = table[1 : 1 + _ROWS_COMPARED]
    is_units = all(
        _UNIT.fullmatch(cell) and pc.all(pc.match_substring_regex(below[name], r"\d")).as_py()
        for name, cell in first.items()
    )
    return list(first.values()) if is_units else []


def _sums_the_rest(column: pa.ChunkedArray) -> bool:
    """Under either decimal mark. It takes two figures: one would only be repeated."""
    for mark in ".,":
        plain = pc.replace_substring_regex(column, rf"[^-\d{mark}]", "")
        plain = pc.replace_substring(plain, ",", ".")
        is_number = pc.match_substring_regex(plain, r"^-?\d+(\.\d+)?$")
        numbers = pc.if_else(is_number, plain, None).cast(pa.float64())
        total, rest = numbers[-1].as_py(), pc.sum(numbers[:-1], min_count=2).as_py()
        if total and rest and abs(total - rest) <= 0.005 + 1e-9 * abs(total):
            return True
    return False
