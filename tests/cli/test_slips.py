"""Slips in a command or its input, which must be caught or must do no harm."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest
from linking import ignore_notices
from openpyxl import Workbook
from running import PEOPLE, command, partition

import matchweight
from matchweight import MatchweightError, Run, write_table

pytestmark = ignore_notices

FLAT = PEOPLE.drop_columns("phones")


@pytest.fixture
def book(tmp_path):
    book = Workbook()
    for name, table in (("Staff", FLAT[:60]), ("Payroll", FLAT[60:100])):
        sheet = book.create_sheet(name)
        for row in [table.column_names, *(list(row.values()) for row in table.to_pylist())]:
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    return path


def test_each_file_can_have_a_sheet_of_its_own(book, tmp_path, capsys):
    sheets = ["--sheet", "Staff", "--sheet", "Payroll"]
    command(capsys, "link", book, book, *sheets, "--out", tmp_path / "run")
    sources = Run.open(tmp_path / "run").clusters.as_pyarrow_table()["source_dataset"]
    assert sources.to_pylist() == ["Staff"] * 60 + ["Payroll"] * 40
    for options in ([], sheets[:2]):
        assert "linked to itself" in command(capsys, "link", book, book, *options, status=1)
    assert "once for each" in command(capsys, "link", book, book, *sheets, *sheets, status=1)


def test_an_option_that_takes_one_value_is_refused_twice(book, capsys):
    for arguments in (["dedupe", "--sheet"], ["link", book, "--id"], ["profile", "--encoding"]):
        *start, option = arguments
        said = command(capsys, *start, book, option, "a", f"{option}=b", status=2)
        assert f"{option} is given more than once" in said


@pytest.mark.parametrize("saved", [False, True])
def test_a_mapping_must_name_columns_that_exist(saved):
    first, second = FLAT[:100], FLAT[100:200].rename_columns({"surname": "family"})
    model = matchweight.dedupe(first).model if saved else None
    for mapping, message in (
        ({"family": "surnme"}, "Did you mean 'surname'"),
        ({"famly": "surname"}, "Did you mean 'family'"),
        ({"family": "city"}, "has both"),
    ):
        with pytest.raises(MatchweightError, match=message):
            matchweight.link(first, second, mapping=mapping, model=model)
    run = matchweight.link(first, second, mapping={"FAMILY": "Surname"}, model=model)
    assert (
        run.clusters.as_pyarrow_table()["surname"].to_pylist() == FLAT["surname"][:200].to_pylist()
    )


def test_a_pandas_index_is_a_column_only_if_it_has_a_name(tmp_path):
    frame = FLAT[:100].to_pandas()
    shuffled = frame.sample(frac=0.9, random_state=0)
    shuffled.to_parquet(file := tmp_path / "frame.parquet")
    model = matchweight.dedupe(frame).model
    for table in (shuffled, pa.Table.from_pandas(shuffled), file, frame.set_index("unique_id")):
        clusters = matchweight.dedupe(table, model=model).clusters.as_pyarrow_table()
        assert {*clusters.column_names} == {"cluster_id", "confidence", *FLAT.column_names}
        assert clusters["unique_id"].type == pa.int64()


def test_a_runs_own_verdicts_are_not_evidence():
    first = matchweight.dedupe(FLAT)
    second = matchweight.dedupe(first.clusters)
    assert "cluster_id, confidence (an earlier run wrote it)" in " ".join(second.summary.split())
    assert partition(second) == partition(first) == partition(matchweight.dedupe(second.clusters))
    compared = {each.name for each in matchweight.dedupe(first.entities).model.comparisons}
    assert compared <= {each.name for each in first.model.comparisons}


@pytest.mark.parametrize("count", [19, 20, 500])
def test_identical_rows_are_one_entity_if_they_say_enough(count):
    row = {"first_name": "Zofia", "surname": "Kowalczyk", "dob": "1980-04-13", "city": "Leeds"}
    assert len(matchweight.dedupe([row] * count).entities) == 1
    assert len(matchweight.dedupe([{"first_name": "emily"}] * count).entities) == count


def test_redirected_output_takes_any_letter(tmp_path):
    write_table(pa.table({"prezime": ["Pavlović", "李"]}), file := tmp_path / "ć.csv")
    for path, status in ((file, 0), (tmp_path / "nema ć.csv", 1)):
        done = subprocess.run(
            [sys.executable, "-m", "matchweight", "profile", path],
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
            capture_output=True,
        )
        assert done.returncode == status
        assert "ć.csv" in (done.stdout + done.stderr).decode("utf-8")


def test_errors_advise_options_that_the_command_has(tmp_path, capsys):
    write_table(FLAT[:50], a := tmp_path / "a.csv")
    write_table(FLAT[50:100].drop_columns("surname"), b := tmp_path / "b.csv")
    command(capsys, "dedupe", a, "--out", out := tmp_path / "run")
    for option, arguments in {
        "--overwrite": ["clean", a, "--out", b],
        "--map": ["link", a, b, "--model", out / "model.json"],
        "--memory-limit": ["dedupe", a, "--memory-limit", "100MB"],
    }.items():
        assert option in command(capsys, *arguments, status=1)
        assert option in command(capsys, arguments[0], "--help")
