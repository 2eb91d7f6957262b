"""Pairs as a workbook to label in a spreadsheet, and its verdicts back as decisions."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from matchweight.atomic import check_target, replacing
from matchweight.errors import MatchweightError, find_column
from matchweight.explain.layout import Layout
from matchweight.review.queues import Pair, Queue, pair_of
from matchweight.runs.decisions import Decision, Verdict
from matchweight.runs.run import Run
from matchweight.tables.arrays import as_text
from matchweight.tables.files import read_table
from matchweight.tables.naming import Key
from matchweight.tables.reading import ReadOptions

SAMPLED, DOUBTFUL = 200, 1000
VERDICT, WHO, KEYS = "Verdict", "Who", ("Table A", "Id A", "Table B", "Id B")
# What the verdict was on the way out, so that an old workbook cannot overrule newer decisions.
EXPORTED = "Verdict when exported"
_SPELLINGS: dict[Verdict, tuple[str, ...]] = {
    "match": ("match", "m", "yes", "y", "1", "true"),
    "no_match": ("no match", "non match", "nomatch", "no", "n", "0", "false"),
    "unsure": ("unsure", "u", "?"),
}
_MEANINGS = {spelling: verdict for verdict, own in _SPELLINGS.items() for spelling in own}
_DIFFERS, _BOLD = PatternFill("solid", fgColor="FDE7CF"), Font(bold=True)


def check_workbook_target(path: Path, overwrite: bool) -> None:
    check_target(path, overwrite=overwrite)
    if path.suffix.lower() != ".xlsx":
        raise MatchweightError(f"Cannot write {path}: end its name in .xlsx.")


def export_workbook(run: Run, path: Path, overwrite: bool = False) -> int:
    """Write the next pairs of each queue, then those already judged. Returns how many."""
    check_workbook_target(path, overwrite)
    layout, decided = Layout(run.job), run.decisions.standing().pairs()
    listed = _pairs_to_list(run, layout, decided)
    rows = layout.rows_of([key for pair in listed for key in pair])
    pairs = [pair for pair in listed if all(key in rows for key in pair)]
    sides = [layout.values([rows[pair[side]] for pair in pairs]) for side in (0, 1)]
    shown = _shown_fields(layout)
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Pairs")

    def cell(text: str | None, **style: Any) -> Any:
        made = WriteOnlyCell(sheet, text and ILLEGAL_CHARACTERS_RE.sub(" ", text))
        made.data_type = "s"  # even if it starts with "="
        made.number_format = "@"
        for name, value in style.items():
            setattr(made, name, value)
        return made

    values = [f"{layout.fields[at].column} ({side})" for at in shown for side in "AB"]
    headings = [VERDICT, *values, "Listed as", *KEYS, WHO, "When", EXPORTED]
    widths = [
        max((len(each[at].raw or "") for side in sides for each in side), default=0)
        for at in shown
        for _ in "AB"
    ]
    for at, (heading, width) in enumerate(zip(headings, [0, *widths, *[0] * 8], strict=True), 1):
        column = sheet.column_dimensions[get_column_letter(at)]
        column.width = min(max(width, len(heading), 10) + 2, 40)
        column.hidden = heading == EXPORTED
    sheet.freeze_panes = "B2"
    choices = DataValidation(type="list", formula1='"match,no match,unsure"', allow_blank=True)
    choices.add(f"A2:A{len(pairs) + 2}")
    sheet.data_validations.append(choices)
    sheet.append([cell(heading, font=_BOLD) for heading in headings])
    for pair, left, right in zip(pairs, sides[0], sides[1], strict=True):
        held = decided.get(pair)
        verdict = _SPELLINGS[held.verdict][0] if held else None
        cells = [cell(verdict)]
        for a, b in ((left[field], right[field]) for field in shown):
            differ = a.cleaned and b.cleaned and a.cleaned != b.cleaned
            cells += [cell(each.raw, **{"fill": _DIFFERS} if differ else {}) for each in (a, b)]
        signature = (held.who, held.at) if held else (None, None)
        rest = listed[pair], *pair[0], *pair[1], *signature, verdict
        sheet.append([*cells, *map(cell, rest)])
    with replacing(path, overwrite, private=True) as draft:
        book.save(draft)
    return len(pairs)


def import_workbook(
    run: Run, path: Path, who: str = "", how: ReadOptions | None = None
) -> list[Decision]:
    """Log the verdicts that were entered or changed in it: all of them, or on any fault none."""
    table, _ = read_table(path, how or ReadOptions())
    names = [find_column(name, table.column_names, str(path)) for name in (VERDICT, *KEYS)]
    names += [name for name in table.column_names if name.casefold() == EXPORTED.casefold()]
    lines = list(zip(*(as_text(table[n]).to_pylist() for n in names), strict=True))
    entered: dict[Pair, Verdict] = {}
    seen: dict[Key, tuple[int, str]] = {}
    for line, (typed, source_a, id_a, source_b, id_b, *exported) in enumerate(lines):
        about = f"ids {id_a!r} and {id_b!r}"
        verdict = _verdict(typed, about)
        if verdict is None or verdict in (_verdict(each, about) for each in exported):
            continue
        a, b = Key(source_a or "", id_a or ""), Key(source_b or "", id_b or "")
        pair, seen[a], seen[b] = pair_of(a, b), (line, "A"), (line, "B")
        if entered.setdefault(pair, verdict) != verdict:
            raise MatchweightError(
                f"The {about} have two different verdicts. Nothing was imported."
            )
    _check_records(Layout(run.job), table, seen, path)
    log = run.decisions
    decided = log.standing().pairs()
    return log.add(
        *(
            Decision("pair", verdict, pair[:1], pair[1:], who=who)
            for pair, verdict in entered.items()
            if pair not in decided or decided[pair].verdict != verdict
        )
    )


def _shown_fields(layout: Layout) -> list[int]:
    """One field for each input column, in the input's order."""
    fields = {field.column: at for at, field in reversed(list(enumerate(layout.fields)))}
    return [fields[name] for name in layout.inputs if name in fields]


def _check_records(
    layout: Layout, table: pa.Table, seen: dict[Key, tuple[int, str]], path: Path
) -> None:
    """Refuse a verdict on a record that is gone, or whose id has passed to another since.

    `seen` gives the line and side at which the reviewer saw each record.
    """
    rows, remedy = layout.rows_of(list(seen)), f"that row of {path}. Nothing was imported."
    for key in (key for key in seen if key not in rows):
        raise MatchweightError(
            f"This run has no id {key.id!r} in a table {key.source!r}. Correct or delete {remedy}"
        )
    lines, shown = table.to_pylist(), _shown_fields(layout)
    for key, values in zip(rows, layout.values(list(rows.values())), strict=True):
        line, side = seen[key]
        cells = ((lines[line].get(f"{layout.fields[at].column} ({side})"), at) for at in shown)
        same = [
            str(then).split() == (values[at].raw or "").split()
            for then, at in cells
            if then is not None
        ]
        if 2 * sum(same) < len(same):
            raise MatchweightError(
                f"The id {key.id!r} in {key.source!r} no longer holds the record that the workbook "
                f"shows. Delete {remedy}"
            )


def _pairs_to_list(run: Run, layout: Layout, decided: dict[Pair, Decision]) -> dict[Pair, str]:
    listed: dict[Pair, str] = {}
    if len(run.scored.left):
        scenarios = run.evaluation.scenarios()
        for name, queue, most in (
            ("sample", Queue.sample(run, layout, scenarios), SAMPLED),
            ("doubtful", Queue.doubtful(run, layout), DOUBTFUL),
        ):
            for at in queue.waiting(decided)[:most]:
                listed.setdefault(queue.keys[at], name)
    return listed | {pair: "decided" for pair, each in decided.items() if each.kind == "pair"}


def _verdict(typed: str | None, about: str) -> Verdict | None:
    spelt = re.sub(r"[\s_-]+", " ", (typed or "").strip()).casefold()
    if spelt and spelt not in _MEANINGS:
        raise MatchweightError(
            f"The verdict on the {about} is {typed!r}. Write match, no match or unsure. Nothing "
            "was imported."
        )
    return _MEANINGS.get(spelt)
