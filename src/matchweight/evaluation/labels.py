"""Labels in any of their forms, set beside a job's records."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from matchweight.errors import MatchweightError, find_column, warn
from matchweight.evaluation.pairs import key_columns
from matchweight.linkage.job import Job
from matchweight.metrics.gold import LABELS, LabeledPairs
from matchweight.metrics.inputs import PLAIN_ENDS
from matchweight.metrics.judging import number_with_gold
from matchweight.metrics.keys import Keys
from matchweight.metrics.truth import Truth
from matchweight.tables.frames import to_arrow

ENTITIES = ("entity", "entity_id", "cluster", "cluster_id")


def truth_of(job: Job, gold: LabeledPairs) -> Truth:
    numbering = number_with_gold(Keys.of_records(job.records), gold, all_records=True)
    return gold.truth(numbering, across_sources=job.settings.link_type == "link_only")


def gold_of(job: Job, given: Any) -> LabeledPairs:
    """From the name of an input column, or from a table or its path."""
    if isinstance(given, LabeledPairs):
        return given
    is_column = isinstance(given, str) and given in job.records.given.column_names
    if is_column or (isinstance(given, str) and not Path(given).suffix):
        return gold_of_column(job, given)
    return gold_of_table(job, to_arrow(given))[0]


def judged_pairs(job: Job, labels: Any, threshold: float = 0.5) -> LabeledPairs:
    """From a table of pairs that speaks only for those that it lists."""
    if isinstance(labels, LabeledPairs):
        return labels
    named = key_columns(job)
    return LabeledPairs.from_table(
        labels, id_column=named.id, source_column=named.source, threshold=threshold, complete=False
    )


def gold_of_column(job: Job, column: str) -> LabeledPairs:
    records, named = job.records, key_columns(job)
    column = find_column(column, records.given.column_names)
    if any(column in (each.name, *each.columns) for each in job.settings.comparisons):
        warn(f"The model compares {column!r}, so it has seen these answers. Ignore that column.")
    table = records.given.select(list(dict.fromkeys([*records.key_columns, column])))
    return LabeledPairs.from_column(table, column, id_column=named.id, source_column=named.source)


def gold_of_table(job: Job, table: pa.Table, column: str | None = None) -> tuple[LabeledPairs, str]:
    """Labels from a table of pairs or of records, and a sentence that says how it was read."""
    own, source = job.records.id_column, job.settings.source_dataset_column_name
    ends = [f"{name}_{side}" for name in (own, source) for side in "lr"]
    spelt = {name.casefold(): name for name in (own, source, *ends)}
    names = [spelt.get(name.casefold(), name) for name in table.column_names]
    table = table.rename_columns(names)
    if {*ends[:2]} <= {*names} or {*PLAIN_ENDS} <= {*names}:
        others = [n for n in names if n not in PLAIN_ENDS and not n.endswith(("_l", "_r"))]
        column = column or _chosen(others, LABELS, "whether a pair matches", lone=False)
        named = own if ends[0] in names else None
        gold = LabeledPairs.from_table(
            table, label_column=column, id_column=named, source_column=source
        )
        if column is None:
            return gold, "These are all the matches: any other pair counts as a non-match."
        return gold, f"Only the pairs labelled in {column!r} count."
    others = [name for name in names if name not in (own, source)]
    if own not in names or not others:
        made = " The run's ids were generated: choose a column with --id."
        raise MatchweightError(
            f"The truth needs the id column {own!r} beside one that names the entity, or pairs in "
            f"{ends[0]!r} and {ends[1]!r}. It has {names}.{made * job.records.generated_ids}"
        )
    column = column or str(_chosen(others, ENTITIES, "the entity", lone=True))
    gold = LabeledPairs.from_column(table, column, id_column=own, source_column=source)
    return gold, f"Records match if they share a value of {column!r}."


def _chosen(names: list[str], usual: tuple[str, ...], what: str, lone: bool) -> str | None:
    """The one column with a usual name, or else the `lone` column that there is."""
    found = [name for name in names if name.casefold() in usual] or (names if lone else [])
    if names and len(found) != 1:
        raise MatchweightError(
            f"Which of the truth's columns {found or names} says {what}? Name it with "
            "--truth-column, or drop those that do not."
        )
    return found[0] if found else None
