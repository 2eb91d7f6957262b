"""What all reports share. A figure with nothing to divide by is None, and reads "undefined"."""

import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from matchweight.tables.arrays import from_numpy


class Report:
    """A dataclass whose JSON form is its properties and the fields that its repr shows."""

    def to_dict(self) -> dict[str, Any]:
        names = [each.name for each in fields(self) if each.repr]  # type: ignore[arg-type]
        derived = inspect.getmembers(type(self), lambda member: isinstance(member, property))
        return {name: _plain(getattr(self, name)) for name in [*names, *dict(derived)]}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """A notebook shows the text form."""
        printer.text(str(self))


def _plain(value: Any) -> Any:
    if isinstance(value, Report):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def ratios(parts: Any, wholes: Any) -> pa.Array:
    """A column of ratios, null where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        values = np.true_divide(parts, wholes)
    return from_numpy(values, np.isfinite(values))


def harmonic_mean(a: float | None, b: float | None) -> float | None:
    return None if a is None or b is None else ratio(2 * a * b, a + b) or 0.0


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4f}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lines of a text table: a label, then figures aligned to the right."""
    first, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = ([label.ljust(first), *map(str.rjust, cells, widths)] for label, *cells in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in lines)
