"""Setting a result beside the labels, and refusing labels that are about other records."""

from dataclasses import dataclass

import numpy as np

from matchweight.errors import MatchweightError, warn
from matchweight.kernel.compiling import Floats
from matchweight.metrics.gold import LabeledPairs
from matchweight.metrics.groups import Integers
from matchweight.metrics.inputs import PairTable
from matchweight.metrics.keys import Keys, Numbering, number_records
from matchweight.metrics.truth import Truth, Verdicts
from matchweight.tables.arrays import from_numpy
from matchweight.tables.pair_keys import pair_keys


def checked(gold: LabeledPairs) -> LabeledPairs:
    if not isinstance(gold, LabeledPairs):
        raise MatchweightError(
            f"gold must be LabeledPairs, not {type(gold).__name__}. Make it with "
            "LabeledPairs.from_pairs, from_column or from_table."
        )
    return gold


def number_with_gold(
    keys: Keys, gold: LabeledPairs, two_tables: bool | None = None, *, all_records: bool
) -> Numbering:
    """If the keys are `all_records`, gold may name no others. Otherwise it must share some."""
    numbering = number_records(keys, checked(gold).keys, two_tables)
    strangers = numbering.theirs > numbering.ours.max(initial=-1)
    if strangers.any() and (all_records or (len(keys) and strangers.all())):
        ours = keys.ids[:3].to_pylist()
        theirs = gold.keys.ids.take(from_numpy(np.flatnonzero(strangers)[:3])).to_pylist()
        tables = [
            each.sources.unique()[:3].to_pylist() for each in (gold.keys, keys) if each.sources
        ]
        raise MatchweightError(
            f"{len(np.unique(numbering.theirs[strangers])):,} labelled ids, such as {theirs}, are "
            f"not in the result, whose ids are like {ours}. Check the id column"
            + (f" and the tables' names, {tables[0]} and {tables[1]}" if len(tables) == 2 else "")
            + (", and which side is left." if gold.keys.paired else ".")
        )
    return numbering


@dataclass(frozen=True)
class Judged:
    """Distinct pairs, each with its best score. `places` are their rows in the table."""

    left: Integers
    right: Integers
    scores: Floats
    places: Integers
    numbering: Numbering
    truth: Truth
    is_link: bool

    @classmethod
    def of(cls, pairs: PairTable, gold: LabeledPairs, directed: bool | None) -> "Judged":
        two_tables = directed
        if directed is None and pairs.keys.sources is None:
            two_tables = pairs.is_link
        numbering = number_with_gold(
            pairs.keys, gold, two_tables, all_records=not pairs.keys.paired
        )
        left, right = numbering.ours[pairs.left], numbering.ours[pairs.right]
        if directed is None and (left == right).any():
            warn(
                "Some pairs have one id on both sides, and are left out. If the sides are "
                "different tables, pass directed=True."
            )
        is_link = pairs.is_link if directed is None else directed
        if is_link is None:
            sources = numbering.sources
            is_link = len(left) > 0 and bool((sources[left] != sources[right]).all())
        if is_link and (numbering.sources < 0).all():
            sides = np.full(len(numbering.ids), -1, np.int32)
            sides[left], sides[right] = 0, 1
            if (sides[left] == 0).all():
                numbering = numbering._replace(sources=sides)
        truth = gold.truth(numbering, is_link)
        places = distinct_pairs(left, right, pairs.scores)
        return cls(
            left[places], right[places], pairs.scores[places], places, numbering, truth, is_link
        )

    def verdicts(self) -> Verdicts:
        return self.truth.verdicts(self.left, self.right)


def distinct_pairs(left: Integers, right: Integers, scores: Floats) -> Integers:
    """Where each pair of two records has its best score."""
    places = np.flatnonzero(left != right)
    numbers = pair_keys(left[places], right[places])
    if np.diff(np.sort(numbers)).all():
        return places
    order = np.argsort(numbers)
    starts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
    places = places[order]
    ranked = np.where(np.isnan(scores), -np.inf, np.maximum(scores, np.finfo(float).min))[places]
    best = np.repeat(np.maximum.reduceat(ranked, starts), np.diff(starts, append=len(places)))
    return np.sort(np.minimum.reduceat(np.where(ranked == best, places, len(left)), starts))
