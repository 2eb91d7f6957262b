"""The tables of a run that people read: its pairs, its links and its doubts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.errors import MatchweightError
from matchweight.kernel.compiling import Bools, Rows
from matchweight.linkage.job import Job
from matchweight.linkage.predictions import THRESHOLD_KEY
from matchweight.linkage.resolution import Resolution, least_useful_weight
from matchweight.model.weights import to_probability
from matchweight.plan.pairs import Scored
from matchweight.runs.snapshot import Conflicts
from matchweight.tables.arrays import as_text, from_numpy
from matchweight.tables.records import Records
from matchweight.tables.result import Result

Columns = list[tuple[str, pa.Array]]


def pairs(job: Job, scored: Scored, resolution: Resolution) -> Result:
    records, settings = job.records, job.settings
    columns = [
        ("match_weight", from_numpy(scored.weight)),
        ("match_probability", from_numpy(to_probability(scored.weight))),
        ("link_probability", from_numpy(resolution.link_probability)),
        ("linked", from_numpy(resolution.linked)),
        *([("tied", from_numpy(resolution.tied))] if job.duplicate_free else []),
        *_sides(records, records.key_columns, scored.left, scored.right),
    ]
    for comparison, levels in zip(settings.comparisons, scored.levels, strict=True):
        gammas = np.array(comparison.gammas, np.int8).take(levels)
        columns.append(
            (settings.comparison_vector_value_column_prefix + comparison.name, from_numpy(gammas))
        )
    keys = as_text(from_numpy(np.arange(len(settings.rules) + 1)))
    table = _table([*columns, ("match_key", keys.take(from_numpy(scored.rule)))])
    return Result.of(table.replace_schema_metadata({THRESHOLD_KEY: repr(least_useful_weight(job))}))


def links(resolution: Resolution) -> Result:
    records, edges = resolution.records, resolution.edges
    across = records.source_codes[edges.left] != records.source_codes[edges.right]
    chosen, left, right = _in_input_order(resolution, resolution.linked & across)
    rivals, chances = (values[chosen] for values in resolution.runner_up)
    rival_rows, known = rivals.clip(0).astype(np.uint32), from_numpy(rivals >= 0)

    def of_rival(name: str) -> pa.Array:
        values = records.take(name, rival_rows)
        return pc.if_else(known, values, pa.nulls(len(values), values.type))

    columns = [
        *_sides(records, records.key_columns[::-1], left, right),
        ("link_probability", from_numpy(resolution.link_probability[chosen].round(6))),
        ("runner_up_probability", from_numpy(chances.round(6))),
        *((f"runner_up_{name}", of_rival(name)) for name in records.key_columns[::-1]),
    ]
    return Result.of(_table(columns))


def conflicts(records: Records, found: Conflicts) -> Result:
    reasons = [
        (name, pa.array(getattr(found, name).tolist(), pa.string())) for name in found._fields[2:]
    ]
    return Result.of(
        _table([*_sides(records, records.key_columns, found.left, found.right), *reasons])
    )


def check_range(low: float, high: float) -> None:
    if not 0 <= low <= high <= 1:
        raise MatchweightError(
            f"Review between two probabilities, the lower first, not {low} and {high}."
        )


def review(resolution: Resolution, ignored: list[str], low: float, high: float) -> Result:
    check_range(low, high)
    records = resolution.records
    chosen, left, right = _in_input_order(resolution, resolution.doubtful(low, high))
    chances = resolution.link_probability[chosen]
    order = np.argsort(np.abs(chances - resolution.threshold).round(6), kind="stable")
    shown = (name for name in records.given.column_names if name not in ignored)
    names = dict.fromkeys([*records.key_columns, *shown])
    columns = [
        ("link_probability", from_numpy(chances[order].round(4))),
        ("linked", from_numpy(resolution.linked[chosen][order])),
        ("match_weight", from_numpy(resolution.edges.weight[chosen][order].round(2))),
        *_sides(records, list(names), left[order], right[order]),
    ]
    return Result.of(_table(columns))


def _in_input_order(resolution: Resolution, wanted: Bools) -> tuple[np.ndarray, Rows, Rows]:
    """The wanted edges and their ends, with the record that came first on the left."""
    order, chosen = resolution.records.order, np.flatnonzero(wanted)
    ends = np.array(resolution.edges.where(chosen)[:2])
    places = ends if order is None else order[ends]
    left, right = np.where(places[0] < places[1], ends, ends[::-1])
    ranks = np.lexsort((places.max(axis=0), places.min(axis=0)))
    return chosen[ranks], left[ranks], right[ranks]


def _sides(records: Records, names: list[str], left: Rows, right: Rows) -> Columns:
    ends = (("l", left), ("r", right))
    return [(f"{name}_{side}", records.take(name, rows)) for name in names for side, rows in ends]


def _table(columns: Columns) -> pa.Table:
    return pa.table([values for _, values in columns], [name for name, _ in columns])
