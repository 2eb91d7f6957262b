"""Exports that have been through a spreadsheet, another system or a retrain before they return."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from linking import ignore_notices
from running import PEOPLE, having, partition

import matchweight
from matchweight import MatchweightError, Run
from matchweight.datasets import people

pytestmark = ignore_notices

STRANGERS = people(50, seed=11).records.drop_columns("phones")
CODED = PEOPLE.drop_columns(["unique_id", "phones"])[:420]
CODED = CODED.add_column(0, "unique_id", pa.array([f"P{n:04}" for n in range(420)]))
CODED = CODED.append_column("account", pa.array([f"0{n * 7919 + 10**12}" for n in range(420)]))


def column(run, name):
    return run.clusters.as_pyarrow_table()[name].to_pylist()


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    path = tmp_path_factory.mktemp("coded") / "run"
    matchweight.dedupe(CODED[:400], ignore=["account"]).save(path)
    return path


@pytest.fixture
def run(first, tmp_path):
    opened = Run.open(first)
    opened.save(tmp_path / "run")
    return opened


def test_ids_in_another_case_are_known_each_time(run):
    lower = having(CODED, unique_id=pc.utf8_lower(CODED["unique_id"]))
    assert [run.add(each).added for each in (lower, lower, CODED)] == [20, 0, 0]


def test_one_id_written_both_ways_does_not_double_the_rest(folder):
    ids = ["7" if n == 7 else f"{n:05}" for n in range(1, 401)]
    table = having(PEOPLE[:401], unique_id=[*ids, "00007"])
    assert Run.open(folder).add(table).added == 1


def test_replacing_every_record_by_another_gives_the_same_entities(run):
    sizes = sorted(map(len, partition(run)))
    ids = CODED["unique_id"][:400].to_pylist()
    run.add(having(CODED[:400], unique_id=ids[200:] + ids[:200]), if_unlike="replace")
    assert sorted(map(len, partition(run))) == sizes


def test_replacing_one_record_does_not_bring_back_another(run):
    run.remove("P0004")
    stranger = having(STRANGERS[:1], unique_id=["P0009"])
    edited = having(CODED[4:5], surname=["Other"]).drop_columns("account")
    change = run.add([*stranger.to_pylist(), *edited.to_pylist()], if_unlike="replace")
    assert (change.added, change.removed, change.held_back) == (1, 1, 1)


def test_restoring_an_id_for_a_stranger_leaves_its_first_holder_barred(run):
    run.remove("P0000")
    assert run.add(having(STRANGERS[:1], unique_id=["P0000"]), restore=True).added == 1
    assert run.add(having(CODED[:1], unique_id=["P0999"])).held_back == 1


def test_a_partial_update_skips_a_removed_record(run):
    run.remove("P0004")
    change = run.add(having(CODED[:9].select(["unique_id", "account"]), account=list("abcdefghi")))
    assert (change.updated, change.held_back) == (8, 1)


def test_a_removed_record_is_known_under_another_recipe():
    plain = CODED[:400].drop_columns(["unique_id", "account"])
    plain = having(plain, surname=[name and f"Dr {name}" for name in plain["surname"].to_pylist()])
    run = matchweight.dedupe(plain)
    run.remove(column(run, "unique_id")[:5])
    run.update(model=matchweight.dedupe(plain, ignore=["surname", "address"]).model)
    assert run.add(plain).held_back == 5


@pytest.mark.parametrize(
    "damage",
    [lambda code: code.lstrip("0"), lambda code: f"{int(code):.5E}", lambda code: f"'{code}"],
    ids=["zeros", "rounded", "quoted"],
)
def test_a_damaged_code_overwrites_nothing_unless_asked(run, damage):
    damaged = having(CODED[:400], account=list(map(damage, CODED["account"][:400].to_pylist())))
    change = run.add(damaged)
    assert change.updated == 0 and "Kept 400 stored values of account" in change.notes[0]
    assert run.add(damaged, if_unlike="update").updated == 400


def test_a_short_year_does_not_move_a_birth_by_a_century():
    days = [date(1915 + n % 70, 1 + n % 12, 1 + n % 28) for n in range(400)]
    run = matchweight.dedupe(having(CODED[:400], dob=[f"{day:%Y-%m-%d}" for day in days]))
    run.add(having(CODED[:400], dob=[f"{day:%d/%m/%y}" for day in days]))
    assert column(run, "dob") == list(map(str, days))


def test_a_runs_own_clusters_bring_nothing_new(run):
    assert run.add(run.path / "clusters.csv").unchanged == 400


def test_ids_under_another_name_are_refused(run):
    renamed = CODED.rename_columns({"unique_id": "Patient No"})
    with pytest.raises(MatchweightError, match="--map 'Patient No=unique_id'"):
        run.add(renamed)
    assert run.add(renamed, mapping={"Patient No": "unique_id"}).added == 20


def test_text_that_is_not_of_the_runs_type_is_missing_or_named():
    run = matchweight.dedupe(having(CODED[:400], account=list(range(400))))
    with pytest.raises(MatchweightError, match="cannot take 'ten', in new row 2"):
        run.add(having(CODED[400:403], account=["1", "ten", "3"]))
    run.add(having(CODED[400:403], account=["1", "N/A", "3"]))
    assert column(run, "account")[-3:] == [1, None, 3]


def test_a_source_may_be_named_by_its_file_and_a_new_one_is_noted(run):
    assert "web is a new table" in run.add(CODED[400:], source="web").notes[0]
    assert run.add(CODED[400:], source="Web.csv").unchanged == 20


def test_an_ignored_column_is_not_put_up_for_review(run):
    assert "surname_l" in run.review(0, 1).as_pyarrow_table().column_names
    assert "account_l" not in run.review(0, 1).as_pyarrow_table().column_names
    assert "account" not in (run.path / "review.csv").read_text()


def test_other_firms_names_overwrite_no_firm():
    words = sorted({name for name in PEOPLE["surname"].to_pylist() if name})
    names = [f"{words[n % 97]} {words[n // 3]} Ltd" for n in range(300)]
    firms = CODED[:200].select(["unique_id", "address", "postcode"])
    run = matchweight.dedupe(firms.append_column("company", pa.array(names[:200])))
    with pytest.raises(MatchweightError, match="do not resemble"):
        run.add({"unique_id": firms["unique_id"][:100].to_pylist(), "company": names[200:]})
