"""The commonest features in plain Python, since a query for one record takes a millisecond.

Only ASCII text is taken on, where Python and DuckDB cannot differ. Anything else is `Beyond` it.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any

from sqlglot import exp

from matchweight.model.expressions import Expr
from matchweight.tables.patterns import python_pattern

Scalar = Callable[[Mapping[str, Any]], Any]
_REPEATED_GROUP = re.compile(r"\)[*+{]")


class Beyond(Exception):
    """The value is for DuckDB to work out."""


def scalar(tree: Expr) -> Scalar:
    """A function from a record's values to the feature's."""
    if isinstance(tree, exp.Paren):
        return scalar(tree.this)
    if isinstance(tree, exp.Column):
        name = tree.name
        return lambda record: record[name]
    if tree.is_string or tree.is_int:
        constant = tree.to_py()
        return lambda _: constant
    function, names = _FUNCTIONS.get(type(tree), (None, ""))
    if isinstance(tree, exp.Cast):
        function = next((cast for kind, cast in _CASTS.items() if tree.is_type(kind)), None)
        names = "this"
    given = {name for name, part in tree.args.items() if isinstance(part, Expr)} - {"to"}
    if function is None or given != set(names.split()) or tree.args.get("position"):
        return _beyond
    parts = [
        scalar(part) for part in [*map(tree.args.__getitem__, names.split()), *tree.expressions]
    ]
    takes_nulls = isinstance(tree, exp.Least | exp.Greatest | exp.ConcatWs | exp.Nullif)

    def call(record: Mapping[str, Any]) -> Any:
        values = [part(record) for part in parts]
        return function(*values) if takes_nulls or None not in values else None

    return call


def _beyond(_: object) -> None:
    raise Beyond


def _text(value: object) -> str:
    if not (isinstance(value, str) and value.isascii()):
        raise Beyond
    return value


def _spelt(value: object) -> str:
    if isinstance(value, list):  # DuckDB quotes any item but a plain word
        plain = all(_text(item).isalnum() and item.lower() != "null" for item in value)
        return f"[{', '.join(value)}]" if plain else _text(None)
    return str(value) if type(value) is int else _text(value)


def _midnight(day: object) -> datetime:
    if type(day) is not date:
        raise Beyond
    return datetime(day.year, day.month, day.day)


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise Beyond
    return value


def _number(value: object, least: int = -(2**31)) -> int:
    if type(value) is not int or value < least:
        raise Beyond
    return value


def _texts(values: tuple[object, ...]) -> list[str]:
    return [_text(value) for value in values if value is not None]


def _equal(a: object, b: object) -> bool:
    if type(a) is not type(b) or not isinstance(a, str | int):
        raise Beyond
    return a == b


def _epoch(moment: object) -> float:
    moment = moment if type(moment) is datetime and not moment.tzinfo else _midnight(moment)
    return (moment - datetime(1970, 1, 1)).total_seconds()


def _part(text: str, separator: str, number: int) -> str:
    if not _text(separator):
        raise Beyond
    return "".join(_text(text).split(separator)[_number(number, 1) - 1 : number])


def _regex(pattern: str, text: str) -> re.Pattern[str]:
    # A model's pattern may be anyone's, and may repeat a group in any way.
    regex = None if _REPEATED_GROUP.search(pattern) else python_pattern(pattern, _text(text))
    if regex is None:
        raise Beyond
    return regex


def _extract(text: str, pattern: str, group: int) -> str:
    regex = _regex(pattern, text)
    if _number(group, 0) > regex.groups:
        raise Beyond
    found = regex.search(text)
    return (found.group(group) or "") if found else ""


def _replace(text: str, pattern: str, new: str, flags: str) -> str:
    def replacement(found: re.Match[str]) -> str:
        return new if found.group() else _text(None)  # engines differ over empty matches

    if flags != "g" or "\\" in _text(new):
        raise Beyond
    return _regex(pattern, text).sub(replacement, text)


_CASTS: dict[str, Callable[..., Any]] = {
    "text": _spelt,
    "boolean": _flag,
    "timestamp": _midnight,
    "timestampntz": _midnight,
}
# Each function, and the parts of its node that are its arguments.
_FUNCTIONS: dict[type[Expr], tuple[Callable[..., Any], str]] = {
    exp.ConcatWs: (lambda between, *texts: _text(between).join(_texts(texts)), ""),
    exp.DPipe: (lambda a, b: _text(a) + _text(b), "this expression"),
    exp.EQ: (_equal, "this expression"),
    exp.Greatest: (lambda *texts: max(_texts(texts), default=None), "this"),
    exp.Least: (lambda *texts: min(_texts(texts), default=None), "this"),
    exp.Left: (lambda text, count: _text(text)[: _number(count)], "this expression"),
    exp.Length: (lambda text: len(_text(text)), "this"),
    exp.Lower: (lambda text: _text(text).lower(), "this"),
    exp.Nullif: (lambda a, b: None if a is None or _equal(a, b) else a, "this expression"),
    exp.RegexpExtract: (_extract, "this expression group"),
    exp.RegexpReplace: (_replace, "this expression replacement modifiers"),
    exp.Right: (lambda text, n: _text(text)[-_number(n) :] if n else "", "this expression"),
    exp.SplitPart: (_part, "this delimiter part_index"),
    exp.Substring: (
        lambda text, start, count: _text(text)[_number(start, 1) - 1 :][: _number(count, 0)],
        "this start length",
    ),
    exp.TimeToUnix: (_epoch, "this"),
    exp.Trim: (lambda text: _text(text).strip(" "), "this"),
}
