"""What a run writes for people: safe in a spreadsheet, private, and the same in any row order."""

import codecs
import csv
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from linking import ignore_notices
from running import PEOPLE, command, entity_of, files, holding, rows, small_model

import matchweight
from matchweight import DuckDBAPI, MatchweightError, MatchweightWarning, Run, write_table

pytestmark = ignore_notices

FORMULAS = ["=1+1", "@SUM(A1)", "-2+f(3)", "+cmd|' /c calc'!A0", " =A1", "\t=A1", "-2+3", "＝A1"]
HARMLESS = ["+44 (0)20 7946-0000", "+1 202 555 0143 x12; +1 202", "-12.5", "-1e-5", "@handle", "-"]


def cells(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def test_no_csv_of_a_run_holds_a_formula(tmp_path):
    notes = [*FORMULAS, *HARMLESS, "Pavlović"]
    lines = [f"{at} {chr(97 + at) * 3}" for at in range(len(notes))]
    table = rows(*lines, **{"=note": notes}).set_column(0, "unique_id", [notes])
    tables = (DuckDBAPI().register(table, dataset_display_name=name) for name in "ab")
    run = matchweight.link(*tables, model=small_model())
    with pytest.warns(MatchweightWarning, match="33 values in clusters.csv"):
        run.save(tmp_path / "run", review_between=(0, 1))
    written = sorted((tmp_path / "run").glob("*.csv"))
    assert [file.stem for file in written] == ["clusters", "entities", "links", "review"]
    for file in written:
        assert file.read_bytes().startswith(codecs.BOM_UTF8)
        found = {cell for row in cells(file) for cell in (*row, *row.values())}
        assert not found & {*FORMULAS, "=note"}
        assert found >= {*(f"'{each}" for each in FORMULAS), *HARMLESS, "Pavlović"}
    run.save(tmp_path / "exact", parquet=True)
    assert pq.read_table(tmp_path / "exact/clusters.parquet")["=note"].to_pylist() == notes * 2


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_cleaned_file_is_private_and_safe_to_open(tmp_path, capsys, name):
    write_table(pa.table({"note": ["=1+1", "ć"]}), tmp_path / "in.csv")
    command(capsys, "clean", tmp_path / "in.csv", "--out", out := tmp_path / name)
    assert out.stat().st_mode & 0o777 == 0o600
    first = "'=1+1" if name == "out.csv" else "=1+1"
    assert matchweight.read_table(out)[0]["note"].to_pylist() == [first, "ć"]
    assert out.read_bytes().startswith(codecs.BOM_UTF8) == (name == "out.csv")


def open_in_excel(monkeypatch, file, after=lambda: True):
    """As on Windows, the file can be neither moved nor replaced."""
    replace = Path.replace

    def refusing(source, target):
        if file in (source, target) and after():
            raise PermissionError(13, "Access is denied", str(source), 5, str(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)


@pytest.mark.parametrize("name", ["clusters.csv", "report.html"])
def test_an_open_export_stops_a_change_before_it_is_made(folder, monkeypatch, capsys, name):
    before = files(folder)
    open_in_excel(monkeypatch, folder / name)
    assert f"{folder / name} is open" in command(capsys, "remove", folder, 1, status=1)
    with pytest.raises(MatchweightError, match="Close it"):
        Run.open(folder).add(PEOPLE[400:410])
    assert files(folder) == before


def test_an_export_that_is_opened_during_a_change_stops_it_too(folder, monkeypatch, capsys):
    before = files(folder)
    open_in_excel(monkeypatch, folder / "clusters.csv", (folder / "generations/000002").exists)
    assert "Close it and try again" in command(capsys, "remove", folder, 1, status=1)
    assert files(folder) == before


def test_an_export_that_is_opened_too_late_is_named_and_mended(folder, monkeypatch, capsys):
    manifest = folder / "manifest.json"
    before = manifest.read_bytes()
    open_in_excel(monkeypatch, folder / "clusters.csv", lambda: manifest.read_bytes() != before)
    said = command(capsys, "remove", folder, 1, status=1)
    assert f"{folder / 'clusters.csv'} is open" in said and "change is saved" in said
    assert 1 not in entity_of(Run.open(folder))
    assert "1" not in {row["surname_from"] for row in cells(folder / "entities.csv")}
    monkeypatch.undo()
    command(capsys, "update", folder)
    assert len(cells(folder / "clusters.csv")) == 399


@pytest.mark.parametrize("way", ["automatic", "saved model"])
def test_an_ignored_column_is_shown_to_no_reader(folder, tmp_path, capsys, way):
    table = PEOPLE[:400].append_column("Diagnosis", [[f"ZQ-secret {n % 9}" for n in range(400)]])
    model = folder / "model.json" if way == "saved model" else None
    matchweight.dedupe(table, ignore=["diagnosis"], model=model).save(path := tmp_path / "own")
    assert "clusters.csv" in holding(path, "zq-secret")
    for change in ({}, {"retrain": True}, {"model": folder / "model.json"}):
        Run.open(path).update(**change)
        assert "report.html" not in holding(path, "secret")
    command(capsys, "labels", path, "--export", book := tmp_path / "pairs.xlsx")
    assert "secret" not in str(matchweight.read_table(book)[0].to_pydict())


def test_the_range_to_review_lasts(tmp_path):
    matchweight.dedupe(PEOPLE).save(tmp_path / "run", review_between=(0.001, 0.9999), parquet=True)
    Run.open(tmp_path / "run").save(path := tmp_path / "copy")
    run = Run.open(path)
    count = len(cells(path / "review.csv"))
    assert count == len(run.review()) > len(run.review(0.1, 0.9))
    assert f"{count:,} pairs to review, with a probability of 0.001 to 0.9999" in run.summary
    assert (path / "clusters.parquet").exists()
    run.write_report(again := tmp_path / "again.html")
    for page in (path / "report.html", again):
        assert f'"doubtful":{count},"doubtfulRange":["0.1%","99.99%"]' in page.read_text("utf-8")


@pytest.mark.parametrize("ids", ["own", "generated"])
def test_merged_records_do_not_depend_on_the_order_of_the_rows(ids):
    table = PEOPLE if ids == "own" else PEOPLE.drop_columns("unique_id")
    shuffled = table.take(random.Random(0).sample(range(len(table)), len(table)))
    one, other = (matchweight.dedupe(t).entities.as_pyarrow_table() for t in (table, shuffled))
    names = one.column_names if ids == "own" else ["cluster_id", *table.column_names]
    assert one.select(names).equals(other.select(names))
