"""Which record a new row is: respelt and reused ids, files with no ids, and removed records."""

import shutil
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from linking import ignore_notices
from running import PEOPLE, command, entity_of, files, having, partition, rows, small_model

import matchweight
from matchweight import Decisions, MatchweightError, MatchweightWarning, Run, write_table
from matchweight.datasets import people

pytestmark = ignore_notices

PLAIN = PEOPLE.drop_columns(["unique_id", "phones"])
STRANGERS = people(400, seed=11).records


def stored(run):
    return run.clusters.as_pyarrow_table().drop_columns(["cluster_id", "confidence"])


@pytest.fixture(scope="module")
def first_without_ids(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "run"
    matchweight.dedupe(PLAIN[:400]).save(path)
    return path


@pytest.fixture
def without_ids(first_without_ids, tmp_path):
    return Run.open(shutil.copytree(first_without_ids, tmp_path / "plain"))


@pytest.mark.parametrize(
    "columns",
    [STRANGERS.column_names, ["unique_id", "first_name", "surname"], ["unique_id", "first_name"]],
)
def test_another_files_numbering_overwrites_nobody(folder, columns):
    before = files(folder)
    with pytest.raises(MatchweightError, match=r"do not resemble.*--source.*--if-unlike"):
        Run.open(folder).add(STRANGERS.select(columns))
    assert files(folder) == before


def test_one_stranger_or_relative_among_good_updates_is_refused(folder):
    first, second = PEOPLE.to_pylist()[:2]
    relative = second | {"first_name": "quentin", "dob": "1931-07-19", "email": "q@example.org"}
    for other in (STRANGERS.to_pylist()[1], relative):
        with pytest.raises(MatchweightError, match=r"^1 of the new rows.*such as 2,"):
            Run.open(folder).add([first | {"city": "elsewhere"}, other])


def test_each_way_past_the_refusal(folder, tmp_path, capsys):
    write_table(STRANGERS[:50], file := tmp_path / "feb.parquet")
    Run.open(folder).decide(1, 300, "match")
    Run.open(folder).update()
    ways = {
        "source": ("--source", "feb"),
        **{way: ("--if-unlike", way) for way in ("update", "replace")},
    }
    runs = {}
    for way, options in ways.items():
        command(capsys, "add", copy := shutil.copytree(folder, tmp_path / way), file, *options)
        runs[way] = Run.open(copy)
    assert [len(run.clusters) for run in runs.values()] == [450, 400, 400]
    assert entity_of(runs["update"])[1] == entity_of(runs["update"])[300]
    assert entity_of(runs["replace"])[1] != entity_of(runs["replace"])[300]
    assert not runs["replace"].decisions.standing().decisions
    assert (
        stored(runs["replace"]).sort_by("unique_id")[:50].to_pylist() == STRANGERS[:50].to_pylist()
    )


def test_a_decision_in_a_restored_log_does_not_pass_to_a_stranger(folder):
    run = Run.open(folder)
    run.decide(1, 300, "match")
    old_log = (folder / "decisions.sqlite").read_bytes()
    run.remove(1)
    (folder / "decisions.sqlite").write_bytes(old_log)
    run.add(STRANGERS[:1], restore=True)
    assert entity_of(run)[1] != entity_of(run)[300]
    assert not Decisions(folder).standing().decisions


@pytest.mark.parametrize(
    "changed",
    [
        {"email": [f"new{n}@example.org" for n in range(30)]},
        {name: STRANGERS[name][:30].to_pylist() for name in ("address", "city", "postcode")},
        {"surname": STRANGERS["surname"][:30].to_pylist()},
    ],
    ids="+".join,
)
def test_a_partial_update_changes_only_its_columns(folder, changed):
    full = pc.and_(PEOPLE["first_name"].is_valid(), PEOPLE["dob"].is_valid())
    old = PEOPLE.filter(full)[:30]
    run = Run.open(folder)
    assert run.add(pa.table({"unique_id": old["unique_id"], **changed})).updated == 30
    expected = {row["unique_id"]: row for row in PEOPLE[:400].to_pylist()}
    expected |= {row["unique_id"]: row for row in having(old, **changed).to_pylist()}
    assert stored(run).to_pylist() == list(expected.values())


def test_a_partial_file_neither_adds_records_nor_hides_a_renamed_column(folder):
    run = Run.open(folder)
    with pytest.raises(MatchweightError, match="id 9999 is a new record"):
        run.add({"unique_id": [1, 9999], "email": ["a@example.org", "b@example.org"]})
    with pytest.raises(MatchweightError, match="--map family=surname"):
        run.add(PEOPLE[:100].rename_columns({"surname": "family"}))
    blanked = {name: pa.nulls(5, PEOPLE[name].type) for name in PEOPLE.column_names[1:]}
    with pytest.raises(MatchweightError, match="do not resemble"):
        run.add({"unique_id": [1, 2, 3, 4, 5], **blanked})
    assert run.add({"unique_id": [1, 2], "score": [0.5, 0.25]}).updated == 2


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ([7, 1200], ["7.0", "1200.00"]),
        (["7", "1200"], [7.0, 1200.0]),
        (["7", "1200"], [" 7", "1200\xa0"]),
        (["00007", "01200"], ["7", "1200"]),
        ([7, 1200], ["'007", "1,200"]),
        (["AB-7", "AB-8"], ["ab-7", "Ab-8 "]),
    ],
)
def test_a_respelt_id_is_the_same_record(first, later):
    table = rows("1 aaa", "2 bbb")
    run = matchweight.dedupe(having(table, unique_id=first), model=small_model())
    assert run.add(having(table, unique_id=later)).unchanged == 2
    assert run.add(having(table, unique_id=later, c=["a", "x"])).updated == 1
    assert stored(run)["unique_id"].to_pylist() == first
    run.remove(first[0])
    assert run.add(having(table, unique_id=later, c=["y", "x"])).held_back == 1


@pytest.mark.parametrize(("first", "later"), [(["7", "07"], ["007"]), (["a0B", "a0C"], ["a0b"])])
def test_spelling_counts_where_the_tables_own_ids_show_that_it_does(first, later):
    run = matchweight.dedupe(having(rows("1 aaa", "2 bbb"), unique_id=first), model=small_model())
    assert run.add(having(rows("1 aaa"), unique_id=later)).added == 1


def test_ids_that_a_spreadsheet_rounded_are_refused():
    run = matchweight.dedupe(rows("123456789012 aaa"), model=small_model())
    with pytest.raises(MatchweightError, match="rounded"):
        run.add(having(rows("1 aaa"), unique_id=["1.23457E+11"]))


@pytest.mark.parametrize(
    ("table", "total"),
    [
        (PLAIN[:410], 410),
        (PLAIN[:400].sort_by("surname"), 400),
        (PLAIN[:400].select(PLAIN.column_names[::-1]), 400),
        (PLAIN[300:420], 420),
        (PLAIN[:400].append_column("note", [["x"] * 400]), 400),
        (pa.concat_tables([PLAIN[:400], PLAIN[:1]]), 401),
    ],
    ids=["grown", "sorted", "turned", "overlapping", "wider", "one more copy"],
)
def test_the_next_export_with_no_ids_doubles_nothing(without_ids, table, total):
    before = stored(without_ids)["unique_id"]
    without_ids.add(table)
    assert len(without_ids.clusters) == total
    assert stored(without_ids)["unique_id"][:400].equals(before)
    assert without_ids.add(table).unchanged == len(table)


def test_new_rows_with_no_ids_keep_the_few_that_are_copies_by_chance(without_ids):
    table = pa.concat_tables([PLAIN[400:], PLAIN[:2]])
    assert without_ids.add(table).added == len(table)
    assert without_ids.add(table).unchanged == len(table)


def test_a_respelt_export_with_no_ids_is_refused_for_its_cause(without_ids):
    with pytest.raises(MatchweightError, match="differ in 'city'"):
        without_ids.add(having(PLAIN[:400], city=pc.utf8_upper(PLAIN["city"][:400])))


@pytest.mark.parametrize(
    "values", [[["a"], ["b"]], [["a", "b"], ["b", "a"]], [{"x": 1}, {"x": 2}], [b"\xff", b"\xfe"]]
)
def test_rows_that_differ_only_inside_a_value_are_different(values):
    first, later = (rows("1 aaa", more=[each]).drop_columns("unique_id") for each in values)
    run = matchweight.dedupe(first, model=small_model())
    assert (run.add(later).added, run.add(later).added) == (1, 0)


def test_a_removed_record_returns_only_when_asked(folder, tmp_path, capsys):
    Run.open(folder).remove(5, 6)
    write_table(having(PEOPLE[:410], city=["moved"] * 410), file := tmp_path / "next.parquet")
    said = command(capsys, "add", folder, file, "--if-unlike", "update")
    assert "2 held back" in said and "id 5, 6" in said and "--restore" in said
    assert len(entity_of(Run.open(folder))) == 408
    assert "2 added" in command(capsys, "add", folder, file, "--restore")


def test_a_removed_record_is_known_by_its_values_too(without_ids, folder):
    without_ids.remove(stored(without_ids)["unique_id"][0].as_py())
    without_ids.update(retrain=True)
    with pytest.warns(MatchweightWarning, match="removed from this run, such as row 1"):
        change = without_ids.add(PLAIN[:410])
    assert (change.added, change.held_back) == (10, 1)
    assert without_ids.add(PLAIN[:410], restore=True).added == 1
    run = Run.open(folder)
    run.remove(1)
    shouted = having(PEOPLE[:1], unique_id=[777], surname=pc.utf8_upper(PEOPLE["surname"][:1]))
    assert run.add(shouted).held_back == run.add(shouted, source="other").held_back == 1


def dated(table, spell):
    days = table["dob"].to_pylist()
    return having(table, dob=[day and spell(date.fromisoformat(day)) for day in days])


SPELLINGS = {
    "day first": lambda day: f"{day:%d/%m/%Y}",
    "month first": lambda day: f"{day.month}/{day.day}/{day.year}",
    "dots and a time": lambda day: f"{day:%d.%m.%Y} 00:00",
    "month's name": lambda day: f"{day:%d %B %Y}",
    "bare": lambda day: f"{day:%Y%m%d}",
    "day number": lambda day: str((day - date(1899, 12, 30)).days),
}


@pytest.fixture(scope="module", params=["iso", "day first", "typed"])
def dated_run(request, tmp_path_factory):
    spell = {"iso": str, "typed": lambda day: day, **SPELLINGS}[request.param]
    real = pc.fill_null(pc.greater(PEOPLE["dob"], "1928"), True)
    real = pc.and_(real, pc.fill_null(pc.less(PEOPLE["dob"], "2020"), True))
    table, path = PEOPLE.filter(real), tmp_path_factory.mktemp("dated") / "run"
    matchweight.dedupe(dated(table[:300], spell)).save(path)
    right = Run.open(shutil.copytree(path, path.with_name("right")))
    right.add(dated(table[300:], spell))
    return path, table[300:], right


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_are_read_however_the_new_file_spells_them(dated_run, tmp_path, spelling):
    path, new, right = dated_run
    run = Run.open(shutil.copytree(path, tmp_path / "run"))
    run.add(dated(new, SPELLINGS[spelling]))
    assert run.job.records.table["dob_clean"].equals(right.job.records.table["dob_clean"])
    assert partition(run) == partition(right)


def test_dates_that_could_be_either_need_their_format(folder):
    run, new = Run.open(folder), having(PEOPLE[400:402], dob=["03/04/1980", "05/06/1970"])
    with pytest.raises(MatchweightError, match="--date-format 'dob=%d/%m/%Y' or"):
        run.add(new)
    run.add(new, date_formats={"dob": "%m/%d/%Y"})
    assert stored(run)["dob"][400:].to_pylist() == ["1980-03-04", "1970-05-06"]


def test_numbers_are_read_by_the_new_files_decimal_mark():
    prices = [f"{n}.25" for n in range(100, 150)]
    run = matchweight.dedupe({"unique_id": range(50), "price": prices})
    run.add({"unique_id": [50, 51], "price": ["7,5", "1.250"]})
    assert run.job.records.table["price_clean"][50:].to_pylist() == [7.5, 1250]
