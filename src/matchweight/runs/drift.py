"""Whether new records are like those that the model was trained on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from matchweight.cleaning.recipe import made_from
from matchweight.linkage.job import Job
from matchweight.model.settings import SettingsCreator
from matchweight.tables.arrays import as_text, tidy, to_numpy, whole

# A share has drifted if it rose by this much, and by this many standard errors.
LEAST_RISE, STANDARD_ERRORS = 0.2, 4
# Only a column whose values mostly repeat has values that one expects to know.
MOST_UNFAMILIAR = 0.4
MOST_GROWTH = 3


@dataclass(frozen=True)
class Baseline:
    """How many rows the model was trained on, and by table the share missing in each column."""

    rows: int
    missing: dict[str, dict[str, float]]

    @classmethod
    def of(cls, job: Job) -> "Baseline":
        records, missing, start = job.records, {}, 0
        for table, size in records.table_sizes.items():
            part, start = records.table[start : start + size], start + size
            nulls = {name: tidy(whole(part[name])).null_count for name in _compared(job.settings)}
            if size:
                missing[table] = {name: round(count / size, 4) for name, count in nulls.items()}
        return cls(len(records), missing)

    def drift(self, new: Job, total: int) -> list[str]:
        """In what ways these new records differ, which bring the run to a `total` of rows."""
        found: dict[str, str] = {}
        for column, sentence in self._rises(new):
            found.setdefault(column, sentence)
        if total > MOST_GROWTH * self.rows:
            found[""] = f"The run has {total:,} rows, and the model was trained on {self.rows:,}."
        return list(found.values())

    def _rises(self, new: Job) -> Iterator[tuple[str, str]]:
        if not self.missing:
            return
        records, origins = new.records, made_from(new.settings)
        ((table, now),) = Baseline.of(new).missing.items()
        before = [self.missing[table]] if table in self.missing else self.missing.values()
        for name, share in now.items():
            shown, usual = origins.get(name, name), max(each.get(name, 1) for each in before)
            if _rose(usual, share, len(records)):
                yield shown, _sentence(shown, "missing or unreadable", share, usual)
            if name not in new.settings.counted:
                continue
            known, values = new.workspace.frequencies(name), as_text(records.column(name))
            # A row's value would be known to the other rows if at least two more of them held it.
            shares = to_numpy(known.shares)
            usual = max(1 - float(shares[shares > 2.5 * known.unseen].sum()), 0)
            if usual < MOST_UNFAMILIAR and len(values := values.drop_null()):
                share = 1 - float(np.mean(to_numpy(pc.is_in(values, known.values))))
                if _rose(usual + MOST_UNFAMILIAR / 2, share, len(values)):
                    yield shown, _sentence(shown, "an unfamiliar value", share, usual)


def _compared(settings: SettingsCreator) -> list[str]:
    return list(dict.fromkeys(name for each in settings.comparisons for name in each.columns))


def _rose(usual: float, share: float, count: int) -> bool:
    error = math.sqrt(max(usual * (1 - usual), 0.1) / count)
    return share - usual > max(LEAST_RISE, STANDARD_ERRORS * error)


def _sentence(column: str, what: str, share: float, usual: float) -> str:
    return f"{column} is {what} in {share:.0%} of the new rows, against {usual:.0%} in training."
