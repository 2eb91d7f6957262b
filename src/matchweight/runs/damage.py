"""Stored values that come back damaged by a spreadsheet or a data frame, and so are no update."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import matches, null_where, substitute, to_mask
from matchweight.cleaning.numbers import ROUNDED_CODE
from matchweight.kernel.compiling import Bools
from matchweight.runs.notation import date_rules, is_short_of_century
from matchweight.runs.state import State
from matchweight.tables.arrays import to_numpy, whole
from matchweight.tables.reading import count_of
from matchweight.tables.text import as_text


def undamaged(
    state: State, rows: pa.Table, stored: pa.Table, source: str
) -> tuple[pa.Table, list[str]]:
    """The rows with each damaged value as it is in `stored`, and a sentence on each such column."""
    rules, notes = date_rules(state, source), []
    for at, name in enumerate(rows.column_names):
        if name not in stored.column_names or stored[name].null_count == len(stored):
            continue
        if rows[name].type != pa.large_string() or pa.types.is_nested(stored[name].type):
            continue
        old, new = (as_text(whole(each[name])).cast(pa.string()) for each in (stored, rows))
        is_damaged = to_mask(pc.not_equal(old, new))
        if not is_damaged.any():
            continue
        differing = old.filter(is_damaged), new.filter(is_damaged)
        is_damaged[is_damaged] = (
            is_short_of_century(rules[name], *differing) if name in rules else _is_cut(*differing)
        )
        if count := int(is_damaged.sum()):
            rows = rows.set_column(at, name, pc.if_else(is_damaged, old, new).cast(rows[name].type))
            notes.append(
                f"Kept {count_of(count, 'stored value')} of {name} that came back as a spreadsheet "
                "leaves them. To overwrite them, give --if-unlike update."
            )
    return rows, notes


def _is_cut(old: pa.Array, new: pa.Array) -> Bools:
    """Whether digits have lost a plus or leading zeros, or were rounded, or text gained a quote."""
    is_code = matches(old, r"^\+?\d+$")
    shortened = pc.equal(substitute(old, (r"^\+?0*", "")), substitute(new, (r"\.0$", "")))
    exact = null_where(substitute(old, (r"^\+", "")), ~is_code)
    rounded = null_where(substitute(new, (",", ".")), ~matches(new, f"(?i){ROUNDED_CODE}"))
    a, b = (to_numpy(each.cast(pa.float64()), np.nan) for each in (exact, rounded))
    is_quoted = to_mask(pc.equal(pc.utf8_replace_slice(old, 0, 0, "'"), new))
    # A spreadsheet shows at least three digits of a long number.
    return np.asarray((is_code & to_mask(shortened)) | np.isclose(a, b, rtol=0.005) | is_quoted)
