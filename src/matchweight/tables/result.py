"""A table that the library hands back."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from matchweight.tables.writing import warn_of_formulas, write_delimited, write_parquet

PREVIEW_ROWS, PREVIEW_CHARACTERS = 10, 60


class Result:
    """Rows that can be read many times, a batch at a time, and so may be larger than memory."""

    def __init__(
        self, schema: pa.Schema, batches: Callable[[], Iterator[pa.RecordBatch]], rows: int
    ) -> None:
        self.schema, self._batches, self._rows = schema, batches, rows

    @staticmethod
    def of(table: pa.Table) -> "Result":
        return Result(table.schema, lambda: iter(table.to_batches()), len(table))

    def __len__(self) -> int:
        return self._rows

    @property
    def columns(self) -> list[str]:
        return list(self.schema.names)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pa.RecordBatchReader.from_batches(self.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def as_pyarrow_table(self, limit: int | None = None) -> pa.Table:
        batches, rows = [], 0
        for batch in self._batches():
            if limit is not None and rows >= limit:
                break
            batches.append(batch)
            rows += len(batch)
        return pa.Table.from_batches(batches, self.schema)[:limit]

    def as_pandas_dataframe(self, limit: int | None = None) -> Any:
        return self.as_pyarrow_table(limit).to_pandas()

    def as_record_list(self, limit: int | None = None) -> list[dict[str, Any]]:
        return list(self.as_pyarrow_table(limit).to_pylist())

    def to_parquet(self, filepath: str | os.PathLike[str], overwrite: bool = False) -> None:
        write_parquet(self.schema, self._batches(), Path(filepath), overwrite)

    def to_csv(
        self,
        filepath: str | os.PathLike[str],
        overwrite: bool = False,
        *,
        for_spreadsheets: bool = False,
    ) -> None:
        """`for_spreadsheets` marks the file as UTF-8, as Excel needs, and neutralises formulas."""
        path = Path(filepath)
        count = write_delimited(self.schema, self._batches(), path, overwrite, for_spreadsheets)
        warn_of_formulas({path.name: count})

    def __repr__(self) -> str:
        lines = self._preview()
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        rows = ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines)
        return "\n".join([*rows, self._size()])

    def _repr_html_(self) -> str:
        from html import escape

        header, *rows = (
            "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells)
            for tag, cells in zip(["th"] + ["td"] * PREVIEW_ROWS, self._preview(), strict=False)
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        table = f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
        return f"{table}<p>{self._size()}</p>"

    def _preview(self) -> list[list[str]]:
        records = self.as_record_list(PREVIEW_ROWS)
        return [list(map(_cell, row)) for row in (self.columns, *(r.values() for r in records))]

    def _size(self) -> str:
        return f"{len(self):,} rows, {len(self.schema)} columns"


def _cell(value: Any) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = "".join(char if char.isprintable() else " " for char in text[: PREVIEW_CHARACTERS + 1])
    return text if len(text) <= PREVIEW_CHARACTERS else text[: PREVIEW_CHARACTERS - 1] + "…"
