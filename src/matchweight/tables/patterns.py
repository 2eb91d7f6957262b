"""RE2's patterns in Python's `re`, for one value at a time.

Arrow and DuckDB compile a pattern at every call, which would be most of the time of a search.
Python keeps what it compiles, but agrees with them only on some patterns and some texts.
"""

import re
from functools import lru_cache

_LONGEST_TEXT = 200  # `re` backtracks, so its time can grow as a power of the length
# What `re` would take for something else: [:alpha:], {,3}, a class that starts with ], and \B.
_READ_OTHERWISE = re.compile(r"\[:\^?[a-z]+:\]|\{,|\[\^?\]|\\B")
_ESCAPE = r"\\p[LZ]|\\."
_ASCII_PART = {r"\pL": "a-zA-Z", r"\pZ": r"\s"}


def python_pattern(pattern: str, text: str) -> re.Pattern[str] | None:
    r"""A pattern that finds in this text just what RE2 would, or None if that is in doubt.

    The caller sees to it that no repeated group can match nothing, or one text in many ways, as
    in `(a*)+`. There `re` captures otherwise, and can take exponential time.

    >>> python_pattern(r"\pL+", "12 High St").search("12 High St").group()
    'High'
    >>> python_pattern(r"\pL+", "12 Große Str") is None
    True
    """
    # The two differ on \w and letter case beyond ASCII, and on \s and $ at control characters.
    is_plain = len(text) <= _LONGEST_TEXT and text.isascii() and text.isprintable()
    return _compiled(pattern) if is_plain else None


@lru_cache(1024)
def _compiled(pattern: str) -> re.Pattern[str] | None:
    if _READ_OTHERWISE.search(re.sub(r"\\[^B]", "x", pattern)):  # an escaped [ opens no class
        return None
    try:
        return re.compile(re.sub(rf"\[(?:\\.|[^]\\])*\]|{_ESCAPE}", _in_ascii, pattern), re.ASCII)
    except re.error:  # syntax that only RE2 has
        return None


def _in_ascii(found: re.Match[str]) -> str:
    """A bracketed class or an escape, with each Unicode class cut down to its part in ASCII."""
    spelt = re.sub(_ESCAPE, lambda escape: _ASCII_PART.get(escape[0], escape[0]), found[0])
    return f"[{spelt}]" if found[0] in _ASCII_PART else spelt
