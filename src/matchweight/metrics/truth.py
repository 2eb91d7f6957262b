"""What labels say about any pair of numbered records."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchweight.kernel.compiling import Bools, Codes, Longs, Words
from matchweight.kernel.hashing import draw
from matchweight.metrics.groups import Integers, connect, crossed, group_sizes, pairs_within
from matchweight.plan.pairs import DRAWS
from matchweight.tables.pair_keys import look_up, pair_keys

MATCH, NON_MATCH, UNLABELLED = 1, 0, -1
Verdicts = NDArray[np.int8]


class Half(NamedTuple):
    """One side of a split."""

    by: Literal["pair", "entity"]
    test_size: float
    seed: int
    is_test: bool


class Listing(NamedTuple):
    """Labelled pairs. If `complete`, every pair that is not here is a non-match."""

    left: Integers
    right: Integers
    verdicts: Verdicts
    complete: bool


@dataclass(frozen=True)
class Truth:
    """The labels are a `listing`, or else each record's entity, which is -1 if it is not known.

    With `sources`, two records of one source are no pair. A half of a split holds the pairs that
    all of its `filters` keep, and the records that are `counted`.
    """

    entities: Integers
    listing: Listing | None = None
    sources: Codes | None = None
    filters: tuple[Callable[[Integers, Integers, Bools], Bools], ...] = ()
    counted: Bools | None = None
    is_split_by_pair: bool = False

    @classmethod
    def of_listing(cls, listing: Listing, count: int) -> "Truth":
        matches = listing.verdicts == MATCH
        entities = connect(np.arange(count), listing.left[matches], listing.right[matches])
        return cls(entities.view(np.int32), listing)

    @property
    def knows_entities(self) -> bool:
        return self.listing is None or self.listing.complete

    def transitive(self) -> "Truth":
        """The truth in which matches of matches are matches too, if the labels allow that."""
        return replace(self, listing=None) if self.knows_entities else self

    def verdicts(self, left: Integers, right: Integers) -> Verdicts:
        if self.listing is None:
            first, second = self.entities.take(left), self.entities.take(right)
            verdicts: Verdicts = (first == second).view(np.int8)
            verdicts[(first | second) < 0] = UNLABELLED
            if self.sources is not None:
                verdicts[self.sources.take(left) == self.sources.take(right)] = UNLABELLED
        else:
            numbers, firsts = self._distinct
            places, found = look_up(pair_keys(left, right), numbers)
            otherwise = NON_MATCH if self.listing.complete else UNLABELLED
            verdicts = np.full(len(left), otherwise, np.int8)
            verdicts[found] = self.listing.verdicts[firsts[places[found]]]
        for keeps in self.filters:
            verdicts[~keeps(left, right, verdicts == MATCH)] = UNLABELLED
        return verdicts

    def pairs(self, verdict: int = MATCH) -> tuple[Integers, Integers]:
        """The pairs with this verdict that are listed, or within an entity."""
        left: Integers
        right: Integers
        if self.listing is None:
            left, right = pairs_within(self.entities)
        else:
            left, right = (ends[self._distinct[1]] for ends in self.listing[:2])
        chosen = self.verdicts(left, right) == verdict
        return left[chosen], right[chosen]

    @cached_property
    def n_matches(self) -> int:
        if self.listing is not None and not self.filters:
            return int((self.listing.verdicts[self._distinct[1]] == MATCH).sum())
        if self.listing is not None or self.is_split_by_pair:
            return len(self.pairs()[0])
        return self.count_pairs(self.entities)

    def count_pairs(self, groups: Integers) -> int:
        """The pairs of labelled records within groups. One with an end not counted is half."""
        known = self.entities >= 0
        groups = groups[known]
        sources = None if self.sources is None else self.sources[known]
        alike = 1 if sources is None else group_sizes(crossed(groups, sources))
        partners = group_sizes(groups) - alike
        return int((partners if self.counted is None else partners[self.counted[known]]).sum()) // 2

    def half(self, half: Half, hashes: Words) -> "Truth":
        """Matches are dealt exactly, and non-matches by chance, so that precision is unbiased."""
        seed = half.seed + (len(self.filters) << 32)

        def dealer(hashes_of_matches: Words) -> Callable[[Words, Bools], Bools]:
            draws = np.append(np.sort(draw(hashes_of_matches, seed)), DRAWS)
            cuts = draws[round(half.test_size * len(hashes_of_matches))], half.test_size * DRAWS
            return lambda of, is_match: (draw(of, seed) < np.where(is_match, *cuts)) == half.is_test

        if half.by == "pair":
            left, right = self.pairs()
            deal = dealer(hashes[left] + hashes[right])
            filters = (*self.filters, lambda a, b, is_match: deal(hashes[a] + hashes[b], is_match))
            return replace(self, filters=filters, is_split_by_pair=True)
        counted = (self.entities >= 0) & (True if self.counted is None else self.counted)
        of_entities = np.zeros(len(hashes), np.uint64)
        np.add.at(of_entities, self.entities[counted], hashes[counted])
        has_matches = np.bincount(self.entities[counted], minlength=len(hashes)) > 1
        counted &= dealer(of_entities[has_matches])(of_entities, has_matches)[self.entities]
        # A non-match that straddles the halves goes with one of its ends.
        filters = (*self.filters, lambda a, b, _: counted[np.where(hashes[a] < hashes[b], a, b)])
        return replace(self, filters=filters, counted=counted)

    def contradictions(self) -> Longs:
        """The places in the listing of pairs that it labels in two ways."""
        assert self.listing
        numbers, firsts = self._distinct
        places, _ = look_up(pair_keys(*self.listing[:2]), numbers)
        return np.flatnonzero(self.listing.verdicts != self.listing.verdicts[firsts[places]])

    @cached_property
    def _distinct(self) -> tuple[Longs, Longs]:
        """The listed pairs' numbers in order, and where each is first listed."""
        assert self.listing
        return np.unique(pair_keys(*self.listing[:2]), return_index=True)
