"""Which column of one table is which of another's, where their names differ."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.kinds.clues import header_words
from matchweight.kinds.kind import Kind
from matchweight.kinds.profiling import profile
from matchweight.tables.arrays import as_text, tidy

LEAST_SCORE = 0.5


def guess_mapping(tables: Sequence[pa.Table], settled: Sequence[str]) -> dict[str, str]:
    """For columns of later tables, the first table's that each is most like, if that is mutual."""
    first, mapping = tables[0], {}
    for table in tables[1:]:
        ours, theirs = _only(first, table, settled), _only(table, first, settled)
        if not (ours and theirs and len(first) and len(table)):
            continue
        kinds_a, kinds_b = profile(first.select(ours)), profile(table.select(theirs))
        values_a, values_b = (
            {name: _values(t[name]) for name in names}
            for t, names in ((first, ours), (table, theirs))
        )
        scores = {}
        for a in ours:
            for b in theirs:
                same_kind = kinds_a[a].kind is kinds_b[b].kind
                spelling = SequenceMatcher(None, header_words(a), header_words(b)).ratio()
                scores[a, b] = (
                    _overlap(values_a[a], values_b[b])
                    * (0.45 if kinds_a[a].kind is Kind.NUMBER else 1)
                    + same_kind * (0.1 if kinds_a[a].kind.is_vague else 0.5)
                    + 0.5 * spelling**2
                )
        while scores and scores[best := max(scores, key=scores.__getitem__)] >= LEAST_SCORE:
            mapping[best[1]] = best[0]
            scores = {
                (a, b): score for (a, b), score in scores.items() if a != best[0] and b != best[1]
            }
    return mapping


def _only(table: pa.Table, other: pa.Table, settled: Sequence[str]) -> list[str]:
    taken = {name.casefold() for name in (*other.column_names, *settled)}
    return [
        f.name
        for f in table.schema
        if f.name.casefold() not in taken and not pa.types.is_nested(f.type)
    ]


def _values(column: pa.ChunkedArray) -> pa.Array:
    texts = as_text(tidy(as_text(column.unique()))).drop_null()
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"[^\pL\d]", "").unique()


def _overlap(a: pa.Array, b: pa.Array) -> float:
    return float(pc.is_in(a, b).true_count / max((len(a) * len(b)) ** 0.5, 1))
