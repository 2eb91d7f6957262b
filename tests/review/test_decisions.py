import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import matchweight.comparison_library as cl
from matchweight import MatchweightError, SettingsCreator
from matchweight.runs.decisions import Decision, Decisions, levels_of
from matchweight.tables.naming import Key

A, B, C, D = (Key("people", f"record-{letter}") for letter in "abcd")


def verdicts(log):
    return {pair: decision.verdict for pair, decision in log.standing().pairs().items()}


def test_reading_makes_no_file(tmp_path):
    log = Decisions(tmp_path)
    log.erase([A])
    assert (log.last, verdicts(log), list(tmp_path.iterdir())) == (0, {}, [])


def test_the_newest_decision_holds_and_undo_restores_the_one_before(tmp_path):
    log = Decisions(tmp_path)
    (first,) = log.add(Decision("pair", "match", (B,), (A,), who="Ana"))
    (split,) = log.add(Decision("split", "no_match", (A,), (B, C)))
    assert verdicts(log) == {(A, B): "no_match", (A, C): "no_match"}
    log.undo(split.number)
    assert Decisions(tmp_path).standing().decisions == (first,)
    assert (first.who, log.last) == ("Ana", 3)
    assert log.standing().labeled_pairs().pairs == {(A.id, B.id)}
    with pytest.raises(MatchweightError, match="no decision 2"):
        log.undo(split.number)


def test_erasing_leaves_no_trace_and_keeps_the_rest(tmp_path):
    log = Decisions(tmp_path)
    undone, *_ = log.add(
        Decision("pair", "match", (A,), (D,)),
        Decision("pair", "unsure", (A,), (B,)),
        Decision("merge", "match", (A, B), (C,)),
    )
    log.undo(undone.number)
    log.erase([A])
    assert (verdicts(log), log.last) == ({(B, C): "match"}, 4)
    assert not any(A.id.encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_scenario_lapses_when_the_levels_change(tmp_path):
    exact, fuzzy = (
        SettingsCreator("dedupe_only", [each])
        for each in (cl.ExactMatch("name"), cl.LevenshteinAtThresholds("name"))
    )
    log = Decisions(tmp_path)
    log.add(Decision("scenario", "match", scenario="1", levels=levels_of(exact)))
    assert list(log.standing().scenarios(exact)) == ["1"]
    assert not log.standing().scenarios(fuzzy)


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    log = Decisions(tmp_path)
    with closing(sqlite3.connect(log.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(MatchweightError, match="Upgrade"):
        log.standing()
    log.path.write_text("not a database, though long enough to be read as one" * 9)
    with pytest.raises(MatchweightError, match="not a database"):
        log.add(Decision("pair", "match", (A,), (B,)))


@pytest.mark.parametrize(
    "parts",
    [
        ("pair", "match", (A,), (A,)),
        ("pair", "yes", (A,), (B,)),
        ("pair", "match", (A, C), (B,)),
        ("split", "match", (A,), (B,)),
        ("merge", "match", (A,), ()),
        ("scenario", "match"),
    ],
)
def test_senseless_decisions_are_refused(parts):
    with pytest.raises(MatchweightError):
        Decision(*parts)


def test_a_log_of_version_1_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures" / "version_1" / "decisions.sqlite", tmp_path)
    standing = Decisions(tmp_path).standing()
    assert [(each.kind, each.who) for each in standing.decisions] == [
        ("pair", "ana"),
        ("split", "ana"),
        ("scenario", "bo"),
    ]
    assert standing.table()["clerical_match_score"].to_pylist() == [1, 0, 0]
    assert standing.last == 5
