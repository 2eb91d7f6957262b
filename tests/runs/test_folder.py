"""The run folder: what it holds, what it refuses, what it erases and what it survives."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from linking import ignore_notices
from running import PEOPLE, command, entity_of, files, holding, partition, rows, small_model

import matchweight
from matchweight import Decisions, MatchweightError, Run, read_table
from matchweight.runs import folder as folders

pytestmark = ignore_notices

HERE = Path(__file__).parent


def test_a_saved_run_opens_as_it_was(tmp_path):
    run = matchweight.dedupe(PEOPLE[:300].drop_columns("unique_id"))
    run.save(path := tmp_path / "run", parquet=True)
    again = Run.open(path)
    for name in ("clusters", "entities"):
        table = getattr(run, name).as_pyarrow_table()
        assert getattr(again, name).as_pyarrow_table().equals(table)
        assert pq.read_table(path / f"{name}.parquet").to_pydict() == table.to_pydict()
    assert again.pairs.as_record_list() == run.pairs.as_record_list()
    assert again.summary == run.summary
    assert (again.job.records.hashes == run.job.records.hashes).all()
    assert path.stat().st_mode & 0o777 == 0o700


def test_version_1_opens_and_takes_changes(tmp_path):
    run = Run.open(shutil.copytree(HERE / "fixtures" / "version_1", tmp_path / "run"))
    assert entity_of(run) == {1: 2, 2: 2, 3: 2, 4: 3, 5: 4, 7: 6}
    assert (run.current_id(1), run.current_id(5), len(run.conflicts)) == (2, None, 1)
    assert run.search({"a": "c", "b": "c"})[0].cluster_id == 3
    run.add(rows("8 bbb", "9 qqq", ssn=["1", None]))
    assert (entity_of(run)[8], entity_of(run)[9]) == (2, 7)


def test_a_later_or_damaged_folder_is_refused(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    for change, message in (
        ({"matchweight_run_version": 3}, "Upgrade"),
        ({"generation": 7}, "damaged"),
    ):
        (folder / "manifest.json").write_text(json.dumps(manifest | change))
        with pytest.raises(MatchweightError, match=message):
            Run.open(folder)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "generations" / "000001" / "pairs.parquet").write_bytes(b"PAR1")
    with pytest.raises(MatchweightError, match="damaged"):
        Run.open(folder)
    with pytest.raises(MatchweightError, match="not a run folder"):
        Run.open(folder.parent)


def test_saving_replaces_nothing(folder, tmp_path):
    run, before = Run.open(folder), files(tmp_path)
    for path, message in (
        (folder, "earlier run"),
        (tmp_path, "other files"),
        (folder / "model.json", "is a file"),
    ):
        with pytest.raises(MatchweightError, match=message):
            run.save(path)
    assert files(tmp_path) == before


def test_an_edited_export_is_never_overwritten(folder, capsys):
    with (folder / "review.csv").open("a") as review:
        review.write("my notes")
    assert "review.csv has been edited" in command(capsys, "update", folder, status=1)
    (folder / "review.csv").unlink()
    model = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(model | {"threshold_match_probability": 0.9999}))
    assert "--model" in command(capsys, "update", folder, status=1)
    before = len(partition(Run.open(folder)))
    command(capsys, "update", folder, "--model", folder / "model.json")
    assert len(partition(Run.open(folder))) > before
    assert (folder / "review.csv").exists()


def test_one_writer_at_a_time(folder):
    first, second = Run.open(folder), Run.open(folder)
    with folders.writing(folder):
        with pytest.raises(MatchweightError, match="Another matchweight is writing"):
            second.add(PEOPLE[400:410])
        Run.open(folder).decide(1, 2, "unsure")
    first.add(PEOPLE[410:420])
    second.add(PEOPLE[400:410])
    assert len(read_table(folder / "clusters.csv")[0]) == 420


def test_a_removed_record_is_in_no_file(tmp_path, capsys):
    everyone = [each | {"unique_id": f"p{each['unique_id']}"} for each in PEOPLE.to_pylist()]
    own = {"unique_id": "zq-id-77", "surname": "ZQXÉVWORTH ", "email": "zqmail@example.org"}
    twins = [everyone[1] | {"unique_id": f"t{n}", "city": "zqtown"} for n in range(2)]
    matchweight.dedupe([everyone[0] | own, *twins, *everyone[:300]]).save(path := tmp_path / "run")
    run = Run.open(path)
    run.decide("zq-id-77", "p1", "no_match")
    run.decide("p1", "p2", "no_match")
    run.add(everyone[300:320])
    run.add([everyone[0] | own | {"email": "zqlater@example.org"}])
    markers = ("zq-id-77", "zqxévworth", "zqxevworth", "zqmail", "zqlater", "zqtown")
    (path / "mine.txt").write_text("")
    assert {"decisions.sqlite", "clusters.csv", "entities.csv"} <= {*holding(path, "zq-id-77")}
    assert "model.frequencies.parquet" in holding(path, "zqtown")
    assert any("report.html" in holding(path, each) for each in markers)
    assert "mine.txt" in command(capsys, "remove", path, "zq-id-77", "t0", "t1")
    for marker in markers:
        assert not holding(path, marker)
    assert len(Decisions(path).standing().decisions) == 1
    assert "No record has the id 't0'" in command(capsys, "remove", path, "p1", "t0", status=1)
    assert len(Run.open(path).clusters) == 320


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_a_fault_at_any_step_leaves_the_old_state_or_the_new(tmp_path, fault):
    run = matchweight.dedupe(rows("1 aaa", "2 aaa", "3 bbb", "4 ccc"), model=small_model())
    run.save(tmp_path / "start")
    run.decide(1, 2, "no_match")
    run.decide(3, 4, "match")
    done = subprocess.run(
        [sys.executable, HERE / "faults.py", tmp_path, fault],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(HERE.parent), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    old = {1: 1, 2: 1, 3: 2, 4: 3}
    new = {"add": {1: 1, 2: 4, 3: 2, 4: 2, 5: 5}, "remove": {2: 1, 3: 2, 4: 2}, "save": old}
    for action, after in new.items():
        outcomes = set()
        for path in sorted((tmp_path / action).iterdir()):
            if not (path / "manifest.json").exists():
                assert action == "save"
                Run.open(tmp_path / "start").save(path)
                outcomes.add(False)
                continue
            state = entity_of(Run.open(path))
            assert state in (old, after), path
            outcomes.add(state == after)
            exported = read_table(path / "clusters.csv")[0]["cluster_id"].to_pylist()
            assert exported == list(map(str, state.values())), path
            erased = action == "remove" and state == after
            assert len(Decisions(path).standing().decisions) == 2 - erased
            with folders.writing(path):
                assert len(list((path / "generations").iterdir())) == 1
        assert outcomes == {False, True}
