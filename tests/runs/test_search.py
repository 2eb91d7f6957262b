"""A search weighs a record as a batch does."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linking import ignore_notices
from running import PEOPLE, command, entity_of, rows, small_model

import matchweight
import matchweight.comparison_level_library as cll
import matchweight.comparison_library as cl
from matchweight import MatchweightError, Run, SettingsCreator, block_on
from matchweight.clean import Recipe
from matchweight.cleaning.arrays import extract, matches
from matchweight.cleaning.recipe import OneRecord
from matchweight.engines.local.scalars import Beyond, scalar
from matchweight.model.expressions import parse
from matchweight.tables.arrays import in_duckdb

pytestmark = ignore_notices


@pytest.fixture(scope="module")
def run(first_run):
    return Run.open(first_run)


def check_against_batch(run, old, new):
    """Each hit has its batch weight, and the best pair that the rules pick is not missed."""
    every = run.linker.inference.predict_between(
        old, new, blocking_rules_to_generate_predictions=[]
    )
    weights = {
        (p["unique_id_l"], p["unique_id_r"]): p["match_weight"] for p in every.as_record_list()
    }
    best, entities = {}, entity_of(run)
    for pair in run.linker.inference.predict_between(
        old, new, threshold_match_weight=0
    ).as_record_list():
        best[pair["unique_id_r"]] = max(best.get(pair["unique_id_r"], 0), pair["match_weight"])
    assert best
    for record in new.to_pylist():
        hits, own = run.search(record, 3), record["unique_id"]
        assert len({hit.cluster_id for hit in hits}) == len(hits) <= 3
        assert own not in best or hits[0].match_weight > best[own] - 1e-9
        for hit in hits:
            bars = hit.explanation.prior + sum(bar.weight for bar in hit.explanation.bars)
            assert hit.match_weight == pytest.approx(
                weights[hit.record["unique_id"], own], abs=1e-9
            )
            assert hit.match_weight == pytest.approx(bars)
            assert hit.cluster_id == entities[hit.record["unique_id"]]


def test_the_automatic_model(run):
    odd = {"first_name": " Dr. ÉLO&amp;ISE", "dob": "n/a", "city": "", "phones": [], "address": "Ђ"}
    spoilt = [each | odd | {"unique_id": -each["unique_id"]} for each in PEOPLE[:5].to_pylist()]
    new = pa.Table.from_pylist([*PEOPLE[400:480].to_pylist(), *spoilt], PEOPLE.schema)
    check_against_batch(run, PEOPLE[:400], new)


@pytest.mark.parametrize(
    "rules", [[block_on("phones", arrays_to_explode=["phones"]), block_on("house", "dob")], []]
)
def test_a_model_of_other_levels_and_types(rules):
    table = PEOPLE.append_column("house", pa.array([n % 7 or None for n in range(600)]))
    table = table.append_column("seen", pa.array([date(2020, 1, 1 + n % 9) for n in range(600)]))
    levels = [
        cll.NullLevel("address"),
        cll.CustomLevel("contains(address_l, split_part(address_r, ' ', 2))"),
        cll.CustomLevel("reverse(gender_l) <> reverse(gender_r)"),
        cll.CustomLevel("not levenshtein(city_l, city_r) <= 3"),
        cll.ElseLevel(),
    ]
    comparisons = [
        cl.NameComparison("surname"),
        cl.DateOfBirthComparison("dob", input_is_string=True),
        cl.EmailComparison("email"),
        cl.ArrayIntersectAtSizes("phones", [2, 1]),
        cl.ExactMatch("house").configure(term_frequency_adjustments=True),
        cl.ExactMatch("seen").configure(term_frequency_adjustments=True),
        cl.CustomComparison(levels, "odd"),
    ]
    run = matchweight.dedupe(table[:200], model=SettingsCreator("dedupe_only", comparisons, rules))
    check_against_batch(run, table[:200], table[400:425])
    record = table.to_pylist()[3]
    typed = {"house": "3", "seen": "2020-01-04", "phones": "; ".join(record["phones"])}
    assert run.search(record | typed) == run.search(record)
    with pytest.raises(MatchweightError, match="'house' holds int64"):
        run.search({"house": "three"})


def test_a_partial_record_needs_no_blocking_rule():
    model = small_model()
    model.blocking_rules_to_generate_predictions = [block_on("a", "b")]
    run = matchweight.dedupe(rows("1 aaa", "2 bbb", "3 bzb"), model=model)
    assert [hit.record["unique_id"] for hit in run.search({"C": "b", "b": "z"})] == [3, 2]
    assert "No record" in str(run.search({"c": "q"}))
    run.add(rows("4 qqq"))
    assert run.search({"c": "q"})[0].cluster_id == entity_of(run)[4]


def test_the_command(first_run, run, capsys):
    record = PEOPLE.to_pylist()[1]
    values = [f"{name}={record[name].upper()}" for name in ("first_name", "surname", "dob")]
    hits = json.loads(command(capsys, "search", first_run, *values, "--json", "--top-k", 1))
    assert [hit["cluster_id"] for hit in hits] == [entity_of(run)[2]]
    assert "surname: same" in command(capsys, "search", first_run, *values)
    for bad, message in (
        ("surnme=x", "Did you mean"),
        ("x", "COLUMN=VALUE"),
        ("dob=", "Give a value"),
    ):
        assert message in command(capsys, "search", first_run, bad, status=1)


def test_threads_do_not_mix_their_records(run):
    records = PEOPLE[400:440].to_pylist()
    alone = list(map(run.search, records))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run.search, records)) == alone


TEXTS = st.one_of(st.none(), st.text("ab@ 1.Z\t", max_size=8), st.text("aé ß\u00a0", max_size=3))


@pytest.mark.parametrize(
    "sql",
    [
        "left(value, 2) || '|' || left(value, -2) || left(value, 0)",
        "right(value, 3) || '|' || right(value, -2) || right(value, 0)",
        "substring(value, 2, 3) || split_part(value, '@', 1) || split_part(value, '@', 3)",
        "least(value, 'a', nullif(value, 'b')) || greatest(value, 'a')",
        "cast(length(value) = 1 as boolean)",
        "nullif(regexp_extract(value, '^[^@]+'), '') || regexp_extract(value, '(a)|(b)', 2)",
        "trim(regexp_replace(value, '\\D+', ' ', 'g')) || trim(value)",
        "lower(concat_ws(' ', cast(value as text), cast(length(value) as text)))",
    ],
)
@settings(max_examples=3)
@given(st.lists(TEXTS, min_size=100, max_size=100))
def test_python_features_are_those_of_duckdb(sql, texts):
    function, taken = scalar(parse(sql)), 0
    for text, expected in zip(
        texts, in_duckdb(sql, pa.array(texts, pa.string())).to_pylist(), strict=True
    ):
        try:
            assert function({"value": text}) == expected, text
            taken += 1
        except Beyond:
            assert not (text.isascii() and text.isprintable())
    assert taken


@pytest.mark.parametrize(
    "pattern",
    [
        r"\w$",
        r"\s",
        r"a.",
        r"\ba\b",
        r"\B",
        r"\pL+",
        r"[^\pL\d;]+",
        r"[\s\pZ]\pZ?",
        r"\\pL",
        r"[]\pL]",
        r"\p{Lu}",
        r"[[:alpha:]]+",
        r"a{,2}",
        r"1|(?i)k",
        r"(?i:k)",
        r"(?:a| )+",
        r"[(\[]\pL?",
        r"a\z",
    ],
)
def test_a_pattern_finds_the_same_in_one_value_as_in_many(pattern):
    texts = ["", "a", "a\n", "a\v", "aé", "K", "\u212a", "1 a;", "\xa0", "\\pL", "a{,2}", ":]", "٣"]
    many, named = pa.array(texts), f"(?P<found>{pattern})"
    found = extract(many, named)["found"].to_pylist()
    for text, *expected in zip(texts, matches(many, pattern), found, strict=True):
        one = pa.array([text])
        assert [matches(one, pattern)[0], extract(one, named)["found"][0].as_py()] == expected, text
    sql = f"regexp_extract(value, '{pattern}')"
    for text, expected in zip(texts, in_duckdb(sql, many).to_pylist(), strict=True):
        with suppress(Beyond):
            assert scalar(parse(sql))({"value": text}) == expected, text


def test_a_pattern_that_would_backtrack_for_ever_is_left_to_duckdb():
    with pytest.raises(Beyond):
        scalar(parse("regexp_extract(value, '^(a+)+$')"))({"value": "a" * 20 + "!"})


PIECES = [
    "Mr ",
    "bob",
    "N/A",
    " ",
    "É",
    "1980-02-",
    "30",
    "01",
    "<b>",
    "@",
    "&amp;",
    ".0",
    "NULL",
    "\n",
]


@settings(max_examples=4)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), min_size=30, max_size=30)
)
def test_one_value_is_cleaned_as_it_is_among_many(run, texts):
    recipe, names = Recipe.from_dict(run.model.cleaning_recipe), PEOPLE.column_names
    valid = [f"1990-01-{day:02}" for day in range(1, 32)] * 2
    many = recipe.apply(pa.table({name: [*texts, *valid] for name in names})).table.to_pylist()
    for text, expected in zip(texts, many, strict=False):
        alone = OneRecord(recipe)({name: pa.array([text]) for name in names})
        assert {name: values[0].as_py() for name, values in alone.items()} == expected
