"""Dates that a spreadsheet has turned into numbers."""

from datetime import date, timedelta

import pyarrow as pa
import pytest

import matchweight as mw
from matchweight.clean import propose
from matchweight.kinds.kind import Kind

DATES = [date(1940, 1, 13) + timedelta(211 * step) for step in range(100)]
NUMBERS = [str((day - date(1899, 12, 30)).days) for day in DATES]
WRITTEN = [f"{day:%d/%m/%Y}" for day in DATES]


def dates_of(name, values):
    table = pa.table({name: values})
    return propose(mw.profile(table)).apply(table).table[f"{name}_date"].to_pylist()


@pytest.mark.parametrize("tenths", [1, 7])
def test_they_are_read_among_other_dates_but_a_year_is_not(tenths):
    mixed = [(NUMBERS if at % 10 < tenths else WRITTEN)[at] for at in range(100)]
    assert dates_of("x", [*mixed, "1985"]) == [*DATES, None]


def test_numbers_far_from_the_other_dates_are_not_read():
    assert dates_of("x", [*WRITTEN, "51234", "52345"]) == [*DATES, None, None]


def test_alone_they_need_a_header_and_give_a_warning():
    with pytest.warns(mw.MatchweightWarning, match="spreadsheet's dates"):
        assert dates_of("Date of Birth", NUMBERS) == DATES
    others = mw.profile({"x": NUMBERS, "zip": NUMBERS, "date id": NUMBERS})
    assert Kind.DATE not in {column.kind for column in others}


@pytest.mark.filterwarnings("ignore::matchweight.MatchweightWarning")
def test_a_table_of_them_links_to_a_table_of_written_dates():
    names = [f"name{at % 10}" for at in range(100)]
    left = {"id": list(range(100)), "name": names, "dob": WRITTEN}
    right = {"id": list(range(100)), "name": names, "Born": NUMBERS}
    links = mw.link(left, right, one_to_one=True).links.as_record_list()
    assert sorted((link["id_l"], link["id_r"]) for link in links) == [(n, n) for n in range(100)]
