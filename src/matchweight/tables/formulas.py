"""Text that a spreadsheet would run as a formula, and how it is kept from running."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import warn
from matchweight.tables.arrays import string_buffers, to_numpy
from matchweight.tables.reading import count_of

_FORMULA = r"^[\s\pZ\pC]*[=+\-@＝＋－＠]"
# These begin as formulas do but can call nothing: numbers, amounts, phone numbers and handles.
_HARMLESS = (
    r"(?i)^ *(?:[+\-](?:[\d ().,;/#%\-\p{Sc}]|[,;/] ?\+|\de[+\-]?\d|(?:x|ext\.?|extension) ?\d)*"
    r"|@[\pL\d_.]*)$"
)
# The first bytes of text that is surely no formula, which spares nearly all of it the patterns.
_PLAIN_START = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])


def neutralised(values: pa.Array) -> tuple[pa.Array, int]:
    """The text with an apostrophe before each formula, and how many there were."""
    data, starts = string_buffers(values.cast(pa.large_string()))
    risky = np.diff(starts) > 0
    risky[risky] = ~_PLAIN_START[data[starts[:-1][risky]]]
    if risky.any():
        suspects = values.filter(risky)
        matching = (pc.match_substring_regex(suspects, each) for each in (_FORMULA, _HARMLESS))
        risky[risky] = to_numpy(pc.and_not(*matching))
    if not risky.any():
        return values, 0
    quoted = pc.utf8_replace_slice(values.filter(risky), 0, 0, "'")
    return pc.replace_with_mask(values, risky, quoted), int(risky.sum())


def warn_of_formulas(counts: dict[str, int]) -> None:
    """`counts` says how many values were neutralised in each file."""
    if places := [f"{count_of(n, 'value')} in {name}" for name, n in counts.items() if n]:
        warn(
            f"An apostrophe now stands before {', '.join(places)}, which a spreadsheet would "
            "otherwise run as formulas. Parquet files and search results keep them exact."
        )
