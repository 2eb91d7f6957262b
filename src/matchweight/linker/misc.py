"""`linker.misc` and `linker.table_management`."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError, find_column
from matchweight.linkage.backend import Backend
from matchweight.model.frequencies import Frequencies
from matchweight.model.storage import save_model
from matchweight.model.weights import threshold_weight
from matchweight.plan.pairs import Blocked
from matchweight.sql.dialects import DUCKDB
from matchweight.sql.lowering import Query
from matchweight.tables.arrays import as_text, from_numpy, to_numpy
from matchweight.tables.frames import to_arrow
from matchweight.tables.result import Result


class Misc:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def save_model_to_json(
        self, out_path: str | os.PathLike[str] | None = None, overwrite: bool = False
    ) -> dict[str, Any]:
        """The model as a dictionary, written to `out_path` if given.

        Term frequencies are personal data, and go beside it in `NAME.frequencies.parquet`.
        """
        job = self._backend.job
        if out_path is not None:
            frequencies = {c: job.workspace.frequencies(c) for c in job.settings.counted}
            save_model(Path(out_path), job.settings, frequencies, overwrite)
        return job.settings.to_dict()

    def predict_sql(
        self,
        threshold_match_probability: float | None = None,
        threshold_match_weight: float | None = None,
    ) -> str:
        """The query that `predict` runs under `DuckDBAPI(lowering="sql")`."""
        job = self._backend.pilot
        threshold = threshold_weight(threshold_match_probability, threshold_match_weight)
        query = Query(DUCKDB, job.records.types, job.settings.link_type == "link_only")
        return query.scored(job.scoring, Blocked(job.settings.rules), threshold)


class TableManagement:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def compute_tf_table(self, column_name: str) -> Result:
        """Each value of the column and its frequency, in `tf_<column>`."""
        job = self._backend.whole("compute_tf_table")
        name = find_column(column_name, job.records.table.column_names)
        shares, values = np.exp2(-job.workspace.rarity(name)), job.records.column(name)
        rows = to_numpy(pc.index_in(values.unique(), values))
        rows = rows[~np.isnan(shares[rows])]
        columns = [values.take(from_numpy(rows)), from_numpy(shares[rows])]
        return Result.of(pa.table(columns, [name, self._share_column(name)]))

    def register_term_frequency_lookup(self, input_data: Any, col_name: str) -> None:
        """Use your own frequencies: a table of `<column>` and `tf_<column>`.

        A value that it does not list gets no adjustment.
        """
        name = find_column(col_name, self._backend.pilot.records.table.column_names)
        table, where = to_arrow(input_data), "the lookup table"
        names = [
            find_column(n, table.column_names, where) for n in (name, self._share_column(name))
        ]
        table = table.select(names).drop_null()
        values = as_text(table[0])
        try:
            shares = to_numpy(table[1].cast(pa.float64()))
        except pa.ArrowException:
            shares = np.array([np.nan])
        if not ((shares > 0) & (shares <= 1)).all():
            raise MatchweightError(f"{names[1]!r} must hold shares above 0 and at most 1.")
        if len(values.unique()) < len(values):
            raise MatchweightError(f"{names[0]!r} repeats in {where}. List each value once.")
        self._backend.job.workspace.use_frequencies(
            {name: Frequencies(values, from_numpy(shares), math.nan)}
        )

    def _share_column(self, name: str) -> str:
        return self._backend.job.settings.term_frequency_adjustment_column_prefix + name
