import random
from datetime import date, timedelta

import pyarrow as pa
import pytest

import matchweight as mw
from matchweight.clean import Topic
from matchweight.kinds.kind import Kind

ROWS = 300
FORENAMES = ["John", "Mary", "David", "Susan", "Peter", "Helen", "Thomas", "Alice", "Zoran"]
SURNAMES = ["Smith", "Jones", "Okafor", "Pavlović", "Novak", "Brown", "Petrov", "Wilson"]


def word(rng):
    return "".join(rng.choice("bdgklmrst") + rng.choice("aeiou") for _ in range(3))


MAKERS = {
    Kind.FORENAME: lambda rng: rng.choice(FORENAMES),
    Kind.SURNAME: lambda rng: rng.choice(SURNAMES),
    Kind.NAME: word,
    Kind.FULL_NAME: lambda rng: f"{rng.choice(FORENAMES)} {word(rng)}",
    Kind.DATE: lambda rng: f"{date(1940, 1, 1) + timedelta(rng.randrange(25_000)):%Y%m%d}",
    Kind.ADDRESS: lambda rng: f"{rng.randrange(1, 99)} {word(rng)} Road",
    Kind.PLACE: lambda rng: word(rng) + rng.choice(["ton", "ford", ""]),
    Kind.POSTCODE: lambda rng: f"LS{rng.randrange(1, 30)} {rng.randrange(9)}AP",
    Kind.COORDINATES: lambda rng: f"{rng.uniform(-60, 60):.4f}, {rng.uniform(-9, 9):.4f}",
    Kind.EMAIL: lambda rng: f"{word(rng)}@example.org",
    Kind.PHONE: lambda rng: f"020 7946 {rng.randrange(1000):04}",
    Kind.IDENTIFIER: lambda rng: f"{rng.randrange(10**7):07}",
    Kind.COMPANY: lambda rng: word(rng) + rng.choice([" Ltd", " d.o.o.", ""]),
    Kind.NUMBER: lambda rng: f"{rng.uniform(0, 5000):,.2f}",
    Kind.CATEGORY: lambda rng: rng.choice(["active", "closed", "pending"]),
    Kind.FREE_TEXT: lambda rng: " ".join(word(rng) for _ in range(8)),
    Kind.LIST: lambda rng: [word(rng), word(rng)],
    Kind.EMPTY: lambda rng: rng.choice(["", "N/A", None]),
}


def column(kind, rows=ROWS):
    rng = random.Random(1)
    return [MAKERS[kind](rng) for _ in range(rows)]


def profile_of(values, name="c1"):
    return mw.profile({name: values, "row": range(len(values))})[name]


@pytest.mark.parametrize("kind", Kind)
def test_kinds_come_from_values(kind):
    assert profile_of(column(kind)).kind is kind


def test_a_header_settles_only_what_the_values_leave_open():
    assert profile_of(column(Kind.NAME), "lastName").kind is Kind.SURNAME
    assert profile_of(column(Kind.EMAIL), "surname").kind is Kind.EMAIL
    assert profile_of(column(Kind.DATE), "phone").kind is Kind.DATE


def test_the_caller_has_the_last_word_on_kinds():
    table = {"c1": column(Kind.NAME)}
    assert mw.profile(table, kinds={"C1": "company"})["c1"].kind is Kind.COMPANY
    with pytest.raises(mw.MatchweightError, match="no kind 'firm'"):
        mw.profile(table, kinds={"c1": "firm"})


def test_row_order_does_not_matter():
    table = pa.table({str(kind): column(kind, 2_500) for kind in Kind})
    order = random.Random(2).sample(range(table.num_rows), table.num_rows)
    assert mw.profile(table) == mw.profile(table.take(order))


def test_statistics_count_exact_duplicates_once():
    table = {"id": [1, 2, 3, 4, 5], "n": ["10", "10", "9", "9", None], "m": list("aabcd")}
    found = mw.profile(table, ignore=["id"])
    assert (found.rows, found.duplicate_rows) == (5, 1)
    n = found["n"]
    assert (n.nulls, n.distinct, n.top, n.min, n.max) == (1, 2, (("9", 2), ("10", 1)), 9, 10)
    assert (n.lengths.shortest, n.lengths.longest) == (1, 2)


@pytest.mark.parametrize(
    ("values", "topic"),
    [
        (["x"] + [None] * 30, Topic.NEARLY_EMPTY),
        (["Leeds", "N/A"], Topic.PLACEHOLDER),
        (["Leeds", "LEEDS"], Topic.MIXED_CASE),
        (["Niš", "Ниш"], Topic.MIXED_SCRIPTS),
        (["1984-03-12", "25/03/1984"], Topic.MIXED_DATE_FORMATS),
        (["12/03/1984", "01/02/1990"], Topic.AMBIGUOUS_DATES),
        (["25/03/1984", "03/25/1990"], Topic.AMBIGUOUS_DATES),
        (["1,234", "5,678"], Topic.AMBIGUOUS_NUMBERS),
        (["1.20398E+12", "2.50199E+12"], Topic.ROUNDED_CODES),
    ],
)
def test_findings(values, topic):
    assert profile_of(values).has(topic)


@pytest.mark.parametrize(
    ("kind", "placeholder"),
    [
        (Kind.DATE, "1900-01-01"),
        (Kind.DATE, "01/01/1970"),
        (Kind.DATE, "0000-00-00"),
        (Kind.PHONE, "0000000000"),
        (Kind.IDENTIFIER, "1111111"),
        (Kind.EMAIL, "none@none.com"),
        (Kind.NUMBER, "-999"),
        (Kind.SURNAME, "NULL"),
        (Kind.SURNAME, "test"),
        (Kind.ADDRESS, "NA"),
    ],
)
def test_placeholders_are_found(kind, placeholder):
    found = profile_of(column(kind) + [placeholder] * 130)
    assert (found.kind, found.placeholders, found.filled) == (kind, (placeholder,), ROWS)
    assert not found.has(Topic.AMBIGUOUS_DATES)


@pytest.mark.parametrize(
    "values",
    [
        column(Kind.SURNAME) + ["Null", "Na"] * 50,
        [name.upper() for name in column(Kind.SURNAME)] + ["NULL", "NA"],
        column(Kind.SURNAME) + ["Smith"] * 1000,
        ["GB", "RS", "NA"] * 50,
        ["+", "-"] * 50,
        ["mild", "severe", "none"] * 50,
        [f"{year}-01-01" for year in range(1880, 1920)] * 20,
        [str(n) for n in range(300)],
        ["11000", "11111", "21000"] * 50,
    ],
)
def test_real_values_are_not_placeholders(values):
    assert profile_of(values).filled == len(values)
