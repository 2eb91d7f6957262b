import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import matchweight as mw
from matchweight.clean import Recipe, propose, rules
from matchweight.kinds.kind import Kind

THREE_ROWS = {
    "name": ["Jon Smith", "John Smyth", "J. Smith"],
    "date of birth": ["1984-03-12", "1984-03-12", "12/03/84"],
    "city": ["Leeds", "Leeds", "LEEDS"],
}
DAY_FIRST = {"date of birth": "%d/%m/%y"}


def clean(table, **options):
    return propose(mw.profile(table), **options).apply(table).table.to_pydict()


def test_one_person_in_three_rows():
    table = clean(THREE_ROWS, date_formats=DAY_FIRST)
    assert table["name_clean"] == ["jon smith", "john smyth", "j smith"]
    assert table["name_surname"] == ["smith", "smyth", "smith"]
    assert table["date of birth_date"] == [date(1984, 3, 12)] * 3
    assert table["city_clean"] == ["leeds"] * 3
    assert {name: table[name] for name in THREE_ROWS} == THREE_ROWS


def test_a_serbian_register():
    table = clean(
        {
            "c1": ["Pavlović", "Pavlovic", "Павловић"],
            "c2": ["Vino d.o.o.", "VINO DOO", "Vino d o o"],
            "c3": ["1203984710013", "1203984710013", "1303984710013"],
            "datum rođenja": ["1900-01-01", "25.3.1984.", "N/A"],
        }
    )
    assert table["c1_clean"] == ["pavlovic"] * 3
    assert (table["c2_clean"], table["c2_legal_form"]) == (["vino"] * 3, ["doo"] * 3)
    assert table["c3_valid"] == [True, True, False]
    assert table["c3_contradicts"] == [None, True, None]
    assert table["datum rođenja_clean"] == ["1984-03-12", "1984-03-25", None]


def test_day_and_month_are_never_guessed():
    with pytest.raises(mw.MatchweightError, match="--date-format 'date of birth=%d/%m/%y'"):
        clean(THREE_ROWS)
    with pytest.warns(mw.MatchweightWarning, match="both readings"):
        table = clean(THREE_ROWS, for_linkage=True)
    assert table["date of birth_clean"] == ["1984-03-12"] * 3
    assert table["date of birth_other"] == ["1984-03-12", "1984-03-12", "1984-12-03"]


def test_a_format_that_the_values_contradict_is_not_patched_with_its_rival():
    dates = {"x": ["03/25/1984", "04/26/1984", "01/02/1984"]}
    assert clean(dates)["x_clean"][2] == "1984-01-02"
    with pytest.raises(mw.MatchweightError, match="not dates in the form %d/%m/%Y"):
        clean(dates, date_formats={"x": "%d/%m/%Y"})


def test_an_unproved_decimal_mark_is_pointed_out():
    amounts = {"x": ["1,234", "5,678"]}
    with pytest.warns(mw.MatchweightWarning, match="--decimal"):
        assert clean(amounts)["x_clean"] == [1234, 5678]
    assert clean(amounts, decimal=",")["x_clean"] == [1.234, 5.678]


def test_linkage_keeps_rows_signs_and_times():
    table = {"blood": ["A+", "A-", "A-"], "at": ["2020-01-31 1:05 PM", *["2020-02-01 09:00"] * 2]}
    cleaned = clean(table, for_linkage=True)
    assert cleaned["blood_clean"] == ["a+", "a-", "a-"]
    assert cleaned["at_time"] == ["13:05:00", "09:00:00", "09:00:00"]


def test_typed_columns_clean_like_their_text():
    table = {
        "dob": [datetime(1984, 3, 12), None],
        "zip": [60653.0, float("nan")],
        "price": [Decimal("1.234"), None],
        "tags": [["A", "b"], []],
        "town": pa.array(["Niš", None]).dictionary_encode(),
        "nested": [{"a": "B"}, None],
    }
    cleaned = clean(table, for_linkage=True)
    expected = ["1984-03-12", "60653", 1.234, ["a", "b"], "nis", "a b"]
    assert [cleaned[f"{name}_clean"] for name in table] == [[value, None] for value in expected]


def test_a_saved_recipe_cleans_the_next_export_and_holds_none_of_this_one(tmp_path):
    recipe = propose(mw.profile(THREE_ROWS), date_formats=DAY_FIRST)
    recipe.save(tmp_path / "recipe.json")
    text = (tmp_path / "recipe.json").read_text()
    assert json.loads(text) == recipe.to_dict()
    assert not any(value in text.lower() for value in ("smith", "leeds", "1984"))
    loaded = Recipe.load(tmp_path / "recipe.json")
    assert loaded == recipe
    table = loaded.apply(
        {"CITY": ["NULL"], "Name": ["Li, Bo"], "date of birth": ["01/02/03"]}
    ).table
    assert table[loaded.cleaned("city")].to_pylist() == [None]
    assert table[loaded.parts("date of birth")["date"]].to_pylist() == [date(2003, 2, 1)]
    with pytest.raises(mw.MatchweightError, match="exists already"):
        recipe.save(tmp_path / "recipe.json")


def test_no_original_column_is_overwritten():
    table = {"city": ["York"], "City_clean": ["mine"]}
    with pytest.raises(mw.MatchweightError, match="would write 'city_clean'"):
        Recipe([rules.NormaliseText("city")]).apply(table)
    cleaned = clean(table)
    assert (cleaned["City_clean"], cleaned["city__clean"]) == (["mine"], ["york"])


def test_a_rule_can_read_what_another_made():
    recipe = Recipe([rules.SplitName("name"), rules.AddPhoneticKey("name_surname")])
    assert len(set(recipe.apply(THREE_ROWS).table["name_surname_phonetic"].to_pylist())) == 1


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"rule": "Lower"}, "found 'Lower'"),
        ({"rule": "NormaliseText"}, "needs the setting 'column'"),
        ({"rule": "NormaliseText", "column": "city", "case": 1}, "no setting 'case'"),
        ({"rule": "NormaliseText", "column": "city", "punctuation": "drop"}, "must be one of"),
        ({"rule": "NormaliseText", "column": "cty"}, "Did you mean 'city'"),
        ({"rule": "ParseDates", "column": "city", "formats": "dd/mm/yyyy"}, "as in %d/%m/%Y"),
        ({"rule": "ValidateIdentifier", "column": "city", "scheme": "util"}, "no identifier"),
        ({"rule": "AssertRange", "column": "city", "min": "1900"}, "needs a min or a max"),
        ({"rule": "AssertRange", "column": "city", "min": 1}, "no value can be compared"),
    ],
)
def test_a_badly_edited_recipe_says_what_is_wrong(rule, message):
    with pytest.raises(mw.MatchweightError, match=message):
        Recipe.from_dict({"version": 1, "rules": [rule]}).apply(THREE_ROWS)


def test_a_recipe_from_another_version_is_refused():
    with pytest.raises(mw.MatchweightError, match="version 3"):
        Recipe.from_dict({"version": 3, "rules": []})


awkward = st.one_of(
    st.none(),
    st.text(max_size=8),
    st.text("0129 /-.,+e@a", max_size=12),
    st.dates().map(lambda day: f"{day.day}/{day.month}/{day.year:04}"),
    st.sampled_from(["NULL", "Na", "1900-01-01", "0000000000", "1 High St, York", "Acme Ltd"]),
)


@pytest.mark.filterwarnings("ignore::matchweight.MatchweightWarning")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(awkward, max_size=5), st.none() | st.sampled_from(sorted(set(Kind) - {Kind.DATE})))
def test_linkage_never_stops_or_loses_a_row(values, kind):
    table = pa.table({"x": pa.array(values, pa.string())})
    found = mw.profile(table, kinds={"x": kind} if kind else None)
    assert propose(found, for_linkage=True).apply(table).table["x"].to_pylist() == values
