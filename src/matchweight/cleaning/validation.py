"""Checks that flag values in a `valid` part, and assertions that stop a run."""

import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from matchweight.cleaning.arrays import Counts, is_among, map_distinct, null_where, to_mask
from matchweight.cleaning.contacts import EMAIL, POSTCODES
from matchweight.cleaning.dates import ISO, is_iso_date, read_dates, without_time
from matchweight.cleaning.numbers import parse_numbers
from matchweight.cleaning.rule import (
    CLEAN,
    AuditLine,
    CleaningRule,
    CleaningState,
    Parts,
    ValueRule,
    show,
)
from matchweight.cleaning.text import fold_text, words
from matchweight.errors import MatchweightError

VALID = "valid"
# Slovenia's EMŠO is the JMBG under another name.
_SCHEME_ALIASES = {"jmbg": "si.emso", "nhs": "gb.nhs"}

Bound = str | float | None


def passes_scheme(values: pa.Array, scheme: str) -> pa.Array:
    return map_distinct(values, _validator(scheme), pa.bool_())


def _validator(scheme: str) -> Callable[[str], bool]:
    name = _SCHEME_ALIASES.get(scheme.lower(), scheme.lower())
    try:
        if re.fullmatch(r"[a-z]\w*(\.[a-z]\w*)?", name):
            is_valid: Callable[[str], bool] = import_module(f"stdnum.{name}").is_valid
            return is_valid
    except (ImportError, AttributeError):
        pass
    raise MatchweightError(
        f"There is no identifier scheme {scheme!r}. Give jmbg, nhs, iban, or the name of a "
        "python-stdnum module such as us.ssn."
    )


@dataclass(frozen=True)
class Validation(ValueRule):
    """A null is neither valid nor invalid."""

    @abstractmethod
    def passes(self, values: pa.Array) -> pa.Array: ...

    def parts(self) -> tuple[str, ...]:
        return (VALID,)

    def convert(self, values: pa.Array) -> Parts:
        passed = pa.array(to_mask(self.passes(values)), pa.bool_())
        return {CLEAN: values, VALID: null_where(passed, to_mask(values.is_null()))}

    def remark(self, values: pa.Array, parts: Parts, counts: Counts) -> str:
        failed = to_mask(pc.invert(parts[VALID])) & (counts > 0)
        examples = ", ".join(map(show, pc.unique(values.filter(failed))[:3].to_pylist()))
        return f"{counts[failed].sum():,} invalid" + (examples and f", such as {examples}")

    def run(self, state: CleaningState) -> AuditLine:
        line = super().run(state)
        return line if CLEAN in self.parts() else replace(line, changed=0, examples=())


@dataclass(frozen=True)
class ValidateIdentifier(Validation):
    """Check digits, by "jmbg", "nhs", "iban" or any python-stdnum module, such as "us.ssn"."""

    scheme: str
    invalid: Literal["keep", "null"] = "keep"

    def check(self) -> None:
        _validator(self.scheme)

    def parts(self) -> tuple[str, ...]:
        return (CLEAN, VALID) if self.invalid == "null" else (VALID,)

    def passes(self, values: pa.Array) -> pa.Array:
        return passes_scheme(values, self.scheme)

    def convert(self, values: pa.Array) -> Parts:
        parts = super().convert(values)
        return parts | {CLEAN: null_where(values, ~to_mask(parts[VALID]))}


@dataclass(frozen=True)
class ValidateEmail(Validation):
    """One @, with something before it and a dotted domain after."""

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.match_substring_regex(values, EMAIL)


@dataclass(frozen=True)
class ValidatePostcode(Validation):
    """The shape of a country's postcodes. ValidateInList checks that they exist."""

    country: str

    def check(self) -> None:
        if self.country.upper() not in POSTCODES:
            raise self.error(f"the country must be one of {', '.join(sorted(POSTCODES))}.")

    def passes(self, values: pa.Array) -> pa.Array:
        return pc.match_substring_regex(
            fold_text(values), f"^(?:{POSTCODES[self.country.upper()]})$"
        )


@dataclass(frozen=True)
class ValidateInList(Validation):
    """One of `allowed`, whatever the case, script, spacing and punctuation."""

    allowed: tuple[str, ...]

    def passes(self, values: pa.Array) -> pa.Array:
        own, allowed = (
            pc.replace_substring(words(each), " ", "")
            for each in (values, pa.array(self.allowed, pa.string()))
        )
        return pa.array(is_among(own, allowed.drop_null().to_pylist()), pa.bool_())


@dataclass(frozen=True)
class _Range:
    """Inclusive bounds: both numbers, or both ISO dates."""

    min: Bound = None
    max: Bound = None

    def check(self) -> None:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        dates = [isinstance(bound, str) and is_iso_date(bound) for bound in bounds]
        if not bounds or not (all(dates) or not any(isinstance(b, str) for b in bounds)):
            raise MatchweightError(
                f"{type(self).__name__} needs a min or a max: numbers, or dates such as 1900-01-01."
            )

    def is_within(self, values: pa.Array) -> pa.Array:
        """Null where a value is not a date or number at all."""
        if isinstance(self.min, str) or isinstance(self.max, str):
            values = read_dates(without_time(values), [ISO]).date.cast(pa.string())
        else:
            values = parse_numbers(values, ".")
        above = pc.greater_equal(values, values if self.min is None else self.min)
        return pc.and_(above, pc.less_equal(values, values if self.max is None else self.max))


@dataclass(frozen=True)
class ValidateRange(_Range, Validation):
    """A date or number from `min` to `max`. Run it after ParseDates or ParseNumbers."""

    def passes(self, values: pa.Array) -> pa.Array:
        return self.is_within(values)


@dataclass(frozen=True)
class _Assertion(CleaningRule):
    column: str

    @abstractmethod
    def find_breach(self, values: pa.Array, counts: Counts) -> str | None: ...

    def run(self, state: CleaningState) -> AuditLine:
        coded = state.read_text(self.column)
        if breach := self.find_breach(coded.values, coded.counts(state.kept)):
            raise self.error(f"{breach}. Correct the data or the assertion.")
        return AuditLine.comparing(self.name, self.column, coded, coded, state.kept, "holds")


@dataclass(frozen=True)
class AssertRange(_Range, _Assertion):
    """Stop if a date or number lies outside `min` to `max`."""

    def find_breach(self, values: pa.Array, counts: Counts) -> str | None:
        within = self.is_within(values)
        if within.null_count == len(within) > values.null_count:
            return "no value can be compared; put ParseDates or ParseNumbers first"
        outside = to_mask(pc.invert(within)) & (counts > 0)
        if not outside.any():
            return None
        bounds = ", ".join(
            f"{k} {v}" for k, v in (("min", self.min), ("max", self.max)) if v is not None
        )
        example = show(values.filter(outside)[0].as_py())
        return f"{counts[outside].sum():,} out of range ({bounds}), such as {example}"


@dataclass(frozen=True)
class AssertNullShare(_Assertion):
    """Stop if more than the share `max` of the rows is null."""

    max: float

    def check(self) -> None:
        if not 0 <= self.max <= 1:
            raise self.error(f"max is a share from 0 to 1, not {self.max}.")

    def find_breach(self, values: pa.Array, counts: Counts) -> str | None:
        share = counts[to_mask(values.is_null())].sum() / max(counts.sum(), 1)
        return f"{share:.1%} of rows are null, over {self.max:.1%}" if share > self.max else None
