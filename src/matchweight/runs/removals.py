"""What a run keeps of removed records, so that the next export does not bring them back."""

from dataclasses import dataclass, field

import numpy as np

from matchweight.kernel.compiling import Bools, Words

# What each row of marks is a hash of: a record's key, and its values as cleaned and as given.
MARKS = ("key", "cleaned", "given")


@dataclass(frozen=True)
class Removed:
    """The marks of each record, made from its values in `columns`. 0 stands for none."""

    columns: list[str] = field(default_factory=list)
    marks: Words = field(default_factory=lambda: np.zeros((len(MARKS), 0), np.uint64))

    def __len__(self) -> int:
        return int(self.marks.shape[1])

    def with_more(self, columns: list[str], marks: Words) -> "Removed":
        return Removed(columns, np.hstack([self.marks, marks]))

    def without(self, marks: Words) -> "Removed":
        """A key may have passed to someone else, so to restore a key leaves the values barred."""
        found = _among(self.marks, marks)
        left = np.where(found | found[1:].any(0), np.uint64(0), self.marks)
        return Removed(self.columns, left[:, left.any(0)])

    def holds(self, marks: Words) -> Bools:
        return np.asarray(_among(marks, self.marks).any(0))


def _among(marks: Words, known: Words) -> Bools:
    return np.asarray(np.array(list(map(np.isin, marks, known))) & (marks != 0))
