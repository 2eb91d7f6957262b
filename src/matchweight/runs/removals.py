"""What a run keeps of removed records, so that the next export does not bring them back."""

from dataclasses import dataclass, field

import numpy as np

from matchweight.kernel.compiling import Bools, Words


@dataclass(frozen=True)
class Removed:
    """For each record, a hash of its key and one of its values in `columns`. 0 stands for none."""

    columns: list[str] = field(default_factory=list)
    keys: Words = field(default_factory=lambda: np.zeros(0, np.uint64))
    contents: Words = field(default_factory=lambda: np.zeros(0, np.uint64))

    def with_more(self, columns: list[str], keys: Words, contents: Words) -> "Removed":
        return Removed(columns, np.append(self.keys, keys), np.append(self.contents, contents))

    def without(self, keys: Words, contents: Words) -> "Removed":
        kept = ~_among(self.keys, self.contents, keys, contents)
        return Removed(self.columns, self.keys[kept], self.contents[kept])

    def holds(self, keys: Words, contents: Words) -> Bools:
        return _among(keys, contents, self.keys, self.contents)


def _among(keys: Words, contents: Words, known_keys: Words, known_contents: Words) -> Bools:
    by_key = np.isin(keys, known_keys) & (keys != 0)
    return np.asarray(by_key | (np.isin(contents, known_contents) & (contents != 0)))
