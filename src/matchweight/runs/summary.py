"""A run in a few lines: what was cleaned, compared and found, and what deserves a look."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matchweight.auto.rationale import Rationale
from matchweight.cleaning.rule import Audit
from matchweight.linkage.job import Job
from matchweight.linkage.resolution import Resolution
from matchweight.model.comparisons import Comparison
from matchweight.tables.arrays import as_text
from matchweight.tables.reading import count_of
from matchweight.tables.records import Records

WIDTH, INDENT, MOST_NAMED = 100, 10, 12
# Ids look like 17 or SO-1004, in this many rows.
CODE, SAMPLE = r"^[-\w]*[A-Za-z][-\w]*\d[-\w]*$|^\d+[A-Za-z]*$", 100
# A cluster deserves a look if it is this large, and this many times the usual size.
LARGE, LARGER = 20, 10
# A column whose every weight is nearer to 0 than this cannot even double or halve the odds.
SLIGHT_WEIGHT = 1


def summarise(
    job: Job, rationale: Rationale, resolution: Resolution, review: tuple[float, float]
) -> str:
    sections = {
        "Cleaned": _cleaned(job.audit or Audit()),
        "Compared": _compared(job, rationale),
        "Found": _found(job, resolution),
        "Ids": _own_ids(job.records),
        "Check": _concerns(job, rationale, resolution, review),
    }
    return "\n".join(
        textwrap.fill(
            "".join(char if char.isprintable() else " " for char in line),
            WIDTH,
            initial_indent=("" if at else title).ljust(INDENT),
            subsequent_indent=" " * (INDENT + 2),
            break_on_hyphens=False,
        )
        for title, lines in sections.items()
        for at, line in enumerate(lines)
    )


def _listed(items: list[str]) -> str:
    more = len(items) - MOST_NAMED
    return ", ".join(items[:MOST_NAMED]) + f" and {more} more" * (more > 0)


def _cleaned(audit: Audit) -> Iterator[str]:
    changed: Counter[str] = Counter()
    nulled: Counter[str] = Counter()
    for line in audit:
        changed[line.column] = max(changed[line.column], line.changed)
        nulled[line.column] += line.nulls_after - line.nulls_before
    if +changed:
        yield f"Evened out the spelling of {_listed(list(+changed))}, for comparing only."
    if +nulled:
        counts = [f"{count:,} in {name}" for name, count in (+nulled).items()]
        yield f"Took as missing: {_listed(counts)}."
    yield from dict.fromkeys(f"In {line.column}: {line.note}." for line in audit if line.note)


def _compared(job: Job, rationale: Rationale) -> Iterator[str]:
    shown = [
        f"{each.name} ({each.description})" if rationale.fit else each.name
        for each in job.settings.comparisons
    ]
    yield f"{', '.join(shown) or 'Nothing'}."
    if slight := [each.name for each in job.settings.comparisons if _is_slight(each)]:
        yield f"Learnt to give almost no weight to {_listed(slight)}."
    for why in dict.fromkeys(rationale.left_out.values()):
        names = [name for name, reason in rationale.left_out.items() if reason == why]
        yield f"Left out {_listed(names)} ({why})."
    if rationale.blocking:
        pairs = sum(rule.pairs for rule in rationale.blocking)
        rules = count_of(len(rationale.blocking), "blocking rule")
        yield f"{count_of(pairs, 'pair')} of {job.possible_pairs:,} possible, picked by {rules}."
    yield from rationale.notes


def _is_slight(comparison: Comparison) -> bool:
    weights = [level.match_weight for level in comparison.graded]
    return all(weight is not None and abs(weight) < SLIGHT_WEIGHT for weight in weights)


def _own_ids(records: Records) -> Iterator[str]:
    """Ids are never guessed, since a later file may reuse them for other records."""
    if not records.generated_ids:
        return
    keys = [_key_of(records, source) for source in range(len(records.sources))]
    if names := list(dict.fromkeys(key for key in keys if key) if all(keys) else ()):
        options = ["--id", names[0]]
        for name in names[1:]:
            options += ["--map", f"{name}={names[0]}"]
        yield "Generated. To name rows by your own, run again with:"
        yield shlex.join(options)


def _key_of(records: Records, source: int) -> str | None:
    """The first column, or else one that other tables lack, with a different code in each row."""
    rows = np.flatnonzero(records.source_codes == source).astype(np.uint32)
    given = [name for name in records.given.column_names if name not in records.key_columns]
    for name in (*given[:1], *records.unshared):
        if records.given[name].type.num_fields:
            continue
        start = as_text(records.take(name, rows[:SAMPLE]), pa.string())
        is_code = pc.all(pc.match_substring_regex(start, CODE), skip_nulls=False).as_py()
        if is_code and pc.count_distinct(records.take(name, rows)).as_py() == len(rows):
            return str(name)
    return None


def _found(job: Job, resolution: Resolution) -> Iterator[str]:
    records, sizes = job.records, np.bincount(resolution.labels)
    rows, groups = count_of(len(records), "row"), sizes[sizes > 1]
    if not len(groups):
        sought = "links" if records.source_column else "duplicates"
        yield f"No {sought} among {rows}: each stands alone."
        return
    entities = np.count_nonzero(sizes)
    yield (
        f"{entities:,} {'entity' if entities == 1 else 'entities'} in {rows}. "
        f"{groups.sum():,} rows are in {count_of(len(groups), 'cluster')} of two or more; "
        f"the largest has {groups.max():,}."
    )
    for at, name in enumerate(records.sources if records.source_column else ()):
        own = resolution.labels[records.source_codes == at]
        linked = np.count_nonzero(np.bincount(own, minlength=len(sizes))[own] < sizes[own])
        yield f"{name}: {linked:,} of {count_of(len(own), 'row')} linked to another table."


def _concerns(
    job: Job, rationale: Rationale, resolution: Resolution, review: tuple[float, float]
) -> Iterator[str]:
    if rationale.fit:
        yield from rationale.fit.doubts
        groups = dict.fromkeys(related.shared for related in rationale.fit.related)
        widest = [", ".join(a) for a in groups if not any(set(a) < set(b) for b in groups)]
        if widest:
            yield f"The weights allow for different entities that share {'; or '.join(widest)}."
    if count := np.count_nonzero(resolution.doubtful(*review)):
        pairs = count_of(int(count), "pair")
        yield f"{pairs} to review, with a probability of {review[0]:g} to {review[1]:g}."
    if job.duplicate_free and (count := np.count_nonzero(resolution.tied & ~resolution.linked)):
        yield f"{count_of(int(count), 'pair')} left unlinked, for a rival is just as good."
    sizes = np.bincount(resolution.labels, minlength=1)
    if sizes.max() >= LARGE and sizes.max() >= LARGER * np.median(sizes[sizes > 1]):
        largest = resolution.cluster_ids[int(sizes.argmax())].as_py()
        yield f"The cluster {largest} has {sizes.max():,} rows, far more than most."
