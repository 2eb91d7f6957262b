"""What a run must not lose or leak between changes: its model, its decisions and its secrets."""

import json
import shutil
from pathlib import Path

import pytest
from linking import ignore_notices
from running import PEOPLE, command, entity_of, files, holding, partition, rows, small_model

import matchweight
from matchweight import DuckDBAPI, MatchweightError, Run, block_on
from matchweight.datasets import people

pytestmark = ignore_notices

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_saved_model_retrains_as_well_as_it_was_trained(tmp_path):
    records, truth = people(5000)
    gold = matchweight.LabeledPairs.from_column(truth, "entity")
    first = matchweight.dedupe(records)
    first.linker.misc.save_model_to_json(model := tmp_path / "model.json")
    saved = json.loads(model.read_text("utf-8"))
    assert saved.pop("personal_comparisons") == ["first_name", "dob"]
    for each in (model, saved | {"matchweight_model_version": 1}):
        run = matchweight.dedupe(records, model=each)
        run.update(retrain=True)
        before, after = (
            r.evaluation.evaluate(gold=gold).clusters.pairwise.f1 for r in (first, run)
        )
        assert after > before - 0.005 > 0.97


def test_work_on_a_runs_linker_or_model_leaves_the_run_as_it_was(tmp_path):
    run, same = (matchweight.dedupe(PEOPLE) for _ in range(2))
    run.linker.training.estimate_u_using_random_sampling(max_pairs=1e4)
    run.linker.training.estimate_parameters_using_expectation_maximisation(block_on("dob"))
    lookup = {"surname_clean": ["smith"], "tf_surname_clean": [0.5]}
    run.linker.table_management.register_term_frequency_lookup(lookup, "surname_clean")
    run.model.threshold_match_probability = 0.99
    run.save(tmp_path / "run")
    same.save(tmp_path / "same")
    ours, theirs = files(tmp_path / "run"), files(tmp_path / "same")
    for name in ("model.json", "model.frequencies.parquet", "clusters.csv"):
        assert ours[name] == theirs[name]
    trained = run.linker.settings.to_dict()
    run.update(model=run.linker.settings)
    assert Run.open(run.path).model.to_dict() == trained != same.model.to_dict()


@pytest.mark.parametrize("fault", ["missing", "missing before it was applied", "emptied"])
def test_a_lost_log_of_decisions_stops_every_change(tmp_path, capsys, fault):
    run = matchweight.dedupe(rows("1 aaa", "2 aaa", "3 bbb"), model=small_model())
    run.save(path := tmp_path / "run")
    run.decide(1, 2, "no_match")
    if "before" not in fault:
        run.update()
    log = path / "decisions.sqlite"
    log.write_bytes(b"") if fault == "emptied" else log.unlink()
    before = partition(Run.open(path))
    for arguments in (["update"], ["remove", 3], ["decide", 1, 3, "match"], ["review"]):
        said = command(capsys, arguments[0], path, *arguments[1:], status=1)
        assert str(log) in said and "--accept-lost-decisions" in said
    assert partition(Run.open(path)) == before
    command(capsys, "update", path, "--accept-lost-decisions")
    command(capsys, "update", path)
    assert partition(Run.open(path)) == [[1, 2], [3]]


def test_a_model_holds_no_filler_that_a_record_held(tmp_path):
    everyone = PEOPLE[:200].to_pylist()
    everyone[0] |= {"email": "unknown@zqfamily.example", "postcode": "ZZ99 9ZQ"}
    everyone[1] |= {"email": "noreply@zqclinic.example"}
    run = matchweight.dedupe(everyone)
    run.save(path := tmp_path / "run")
    cleaned = run.job.records.table.to_pylist()
    assert cleaned[0]["email_clean"] is cleaned[0]["postcode_clean"] is None
    for marker in ("zqfamily", "zqclinic", "9ZQ"):
        assert not [name for name in holding(path, marker) if "model" in name]
    run.remove(1)
    assert not holding(path, "zqfamily")


def test_an_automatic_run_of_version_1_sheds_what_it_should_not_hold(tmp_path):
    path = shutil.copytree(FIXTURES / "version_1_automatic", tmp_path / "run")
    assert "generations/000001/model.json" in holding(path, "zqfamily")
    run = Run.open(path)
    before = entity_of(run)
    assert run.model.personal_comparisons == ["first_name", "dob"]
    assert run.job.records.table["email_clean"][1].as_py() is None
    run.remove(2)
    assert not holding(path, "zqfamily")
    assert "report.html" in holding(path, "dob") and "report.html" not in holding(path, "zqdiag")
    assert entity_of(Run.open(path)) == {id: each for id, each in before.items() if id != 2}


def test_every_call_takes_every_way_to_name_a_record(tmp_path):
    table = rows("1 aaa", "2 bbb", "3 ccc").set_column(0, "unique_id", [["5", "crm:5", "7"]])
    tables = (DuckDBAPI().register(table, dataset_display_name=name) for name in ("crm", "web"))
    run = matchweight.link(*tables, model=small_model())
    run.save(tmp_path / "run")
    for left, right in (("crm", 7), ("web", 5)), ("crm:7", "web-__-5"):
        run.decide(left, right, "unsure")
        assert run.explain(left, right).left == "crm:7"
    assert {*run.decisions.standing().pairs()} == {(("crm", "7"), ("web", "5"))}
    with pytest.raises(MatchweightError, match=r"Say crm-__-5 for the id '5' in crm, or crm:crm:5"):
        run.remove("crm:5")
    run.remove("crm-__-5", ("web", 7), [("web", "crm:5")])
    run.remove("crm:5", source="crm")
    assert list(entity_of(run)) == [("crm", "7"), ("web", "5")]


def test_a_runs_own_model_is_frozen_and_its_copy_is_not(folder):
    for run in (Run.open(folder), matchweight.dedupe(PEOPLE[:100])):
        own = run.job.settings
        edits = [
            lambda model: setattr(model, "threshold_match_probability", 0.9),
            lambda model: model.comparisons[0].levels[1].configure(m_probability=0.5),
            lambda model: model.cleaning_recipe["rules"].pop(),
            lambda model: model.comparisons.pop(),
        ]
        before = own.to_dict()
        for edit in edits:
            with pytest.raises(MatchweightError, match="cannot change"):
                edit(own)
            edit(run.model)
        assert run.job.settings.to_dict() == before != run.model.to_dict()
