"""Decisions and rules hold, and those that cannot are reported."""

import random
from itertools import combinations

import pytest
from linking import ignore_notices
from running import PEOPLE, command, entity_of, partition, rows, small_model

import matchweight
from matchweight import Decisions, DuckDBAPI, MatchweightError, Run
from matchweight.runs import saving
from matchweight.runs.decisions import Decision, levels_of

pytestmark = ignore_notices


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr(saving, "_report", lambda *_: [])


def saved(tmp_path, *lines, **columns):
    run = matchweight.dedupe(rows(*lines, **columns), model=small_model())
    run.save(tmp_path / "run")
    return run


def test_decisions_apply_and_can_be_undone(tmp_path, capsys):
    run = saved(tmp_path, "1 aaa", "2 aaa", "3 zzz", "4 yyy")
    command(capsys, "decide", run.path, 1, 2, "no_match")
    number = run.decide(3, 4, "match")
    assert "1 merge and 1 split" in command(capsys, "update", run.path)
    assert command(capsys, "resolve", run.path, 3) == "3\t2\n"
    assert partition(Run.open(run.path)) == [[1], [2], [3, 4]]
    Decisions(run.path).undo(number)
    run.update()
    assert partition(run) == [[1], [2], [3], [4]]
    assert run.applied == 3


def test_a_contradiction_is_reported_until_it_ends(tmp_path):
    run = saved(tmp_path, "1 aaa", "2 bbb", "3 ccc")
    for decision in (1, 2, "match"), (2, 3, "match"), (1, 3, "no_match"):
        run.decide(*decision)
    assert "conflicts.csv" in str(run.update())
    run.add(rows("4 ddd"))
    assert partition(run) == [[1], [2, 3], [4]]
    assert (run.path / "conflicts.csv").read_text().splitlines()[
        1
    ] == '1,2,"decision 1","decision 3"'
    run.remove(3)
    assert partition(run) == [[1, 2], [4]]
    assert not (run.path / "conflicts.csv").exists()


def test_only_valid_identifiers_keep_records_apart(tmp_path):
    numbers = ["9434765919", "9434765918", None, "9434765870"]
    run = saved(tmp_path, "1 aaa", "2 aaa", "3 aaa", "4 aa.", nhs=numbers)
    run.update(cannot_link_on="nhs:nhs")
    assert partition(run) == [[1, 2, 3], [4]]
    run.update(cannot_link_on="left(nhs, 3)")
    assert partition(run) == [[1, 2, 3, 4]]
    with pytest.raises(MatchweightError, match="Did you mean 'nhs'"):
        run.update(cannot_link_on="nsh")


def test_a_scenario_binds_its_pairs_but_not_against_their_own_decisions(tmp_path):
    run = saved(tmp_path, "1 aaa", "2 aax", "3 bbb", "4 bby")
    Decisions(run.path).add(
        Decision("scenario", "no_match", scenario="1,1,0", levels=levels_of(run.model))
    )
    run.decide(3, 4, "match")
    run.add(rows("5 ccc", "6 ccz"))
    assert partition(run) == [[1], [2], [3, 4], [5], [6]]
    assert not len(run.conflicts)


def test_refusing_a_link_frees_its_rival(tmp_path):
    run = matchweight.link(
        rows("1 aaa"), rows("2 aaa", "3 aa."), model=small_model(), one_to_one=True
    )
    run.save(tmp_path / "run")
    run.decide(1, 2, "no_match")
    run.decide(2, 3, "match")
    run.update()
    assert [(each["unique_id_l"], each["unique_id_r"]) for each in run.links.as_record_list()] == [
        (1, 3)
    ]
    assert run.conflicts.as_record_list()[0]["cannot_link"] == "a table with no duplicates"


def test_decisions_inform_training(folder, tmp_path):
    plain, taught = Run.open(folder), Run.open(folder)
    taught.save(tmp_path / "taught")
    given = {each["unique_id"]: each for each in PEOPLE.to_pylist()}
    for pair in taught.pairs.as_record_list():
        a, b = (given[pair[f"unique_id_{side}"]] for side in "lr")
        if pair["linked"] and a["dob"] and b["dob"] and a["dob"] != b["dob"]:
            taught.decide(a["unique_id"], b["unique_id"], "no_match")

    def weight_of_a_wrong_digit(run):
        run.update(retrain=True)
        dob = next(each for each in run.model.comparisons if each.name == "dob")
        return dob.graded[1].match_weight

    assert weight_of_a_wrong_digit(taught) < weight_of_a_wrong_digit(plain) - 1


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_changes_breaks_a_constraint(tmp_path, seed):
    luck, linking = random.Random(seed), seed % 3 == 2
    sources = ["free", "other"] if linking else ["free"]
    model = small_model(
        "link_and_dedupe" if linking else "dedupe_only",
        clusterer="components" if seed % 4 == 3 else "entities",
        duplicate_free_datasets=["free"] * linking,
    )
    held, verdicts, rules, seen = {}, {}, {}, set()

    def invent(source, count):
        ids = luck.sample(range(sources.index(source), 40, len(sources)), count)
        lines = [f"{id} {''.join(luck.choices('pqrstu.', k=3))}" for id in ids]
        ssn, mail = (
            [luck.choice([*pool, *[""] * len(pool)]) for _ in ids] for pool in ("123", "vwxyz")
        )
        held.update(
            {
                id: {"source": source, "ssn": s, "mail": m}
                for id, s, m in zip(ids, ssn, mail, strict=True)
            }
        )
        return DuckDBAPI().register(rows(*lines, ssn=ssn, mail=mail), dataset_display_name=source)

    def by_id(run):
        return {key[1] if linking else key: entity for key, entity in entity_of(run).items()}

    def barred(a, b):
        x, y = held[a], held[b]
        return (
            verdicts.get((min(a, b), max(a, b))) == "no_match"
            or (rules.get("cannot_link_on") and x["ssn"] and y["ssn"] and x["ssn"] != y["ssn"])
            or (linking and x["source"] == y["source"] == "free")
        )

    start = matchweight.link if linking else matchweight.dedupe
    run = start(*(invent(source, 8) for source in sources), model=model)
    run.save(tmp_path / "run")
    for _ in range(14):
        before, logged = by_id(run), len(run.id_changes)
        seen |= set(before.values())
        for _ in range(luck.choice([0, 0, 1, 4])):
            pair = tuple(sorted(luck.sample(sorted(held), 2)))
            verdicts[pair] = luck.choice(["match", "match", "no_match", "unsure"])
            run.decide(*pair, verdicts[pair])
        action = luck.choice(["add", "add", "add", "remove", "update", "rules", "retrain"])
        if action == "add":
            run.add(
                invent(luck.choice(sources), luck.randint(1, 4)), if_unlike="update", restore=True
            )
        elif action == "remove":
            run.remove(gone := luck.choice(sorted(held)))
            del held[gone]
            verdicts = {pair: each for pair, each in verdicts.items() if gone not in pair}
        elif action == "rules":
            rules = {
                "must_link_on": luck.choice([[], ["mail"]]),
                "cannot_link_on": luck.choice([[], ["ssn"], ["ssn"]]),
            }
            run.update(**rules)
        else:
            run.update(retrain=action == "retrain")

        run = Run.open(run.path)
        entity = by_id(run)
        assert entity.keys() == held.keys()
        members = {e: [id for id in held if entity[id] == e] for e in entity.values()}
        refused = {
            frozenset((c["unique_id_l"], c["unique_id_r"])) for c in run.conflicts.as_record_list()
        }
        for a, b in combinations(sorted(held), 2):
            if entity[a] == entity[b]:
                assert not barred(a, b)
            elif verdicts.get((a, b)) == "match":
                assert {a, b} in refused
            elif (
                rules.get("must_link_on") and held[a]["mail"] and held[a]["mail"] == held[b]["mail"]
            ):
                assert any(held[min(pair)]["mail"] == held[a]["mail"] for pair in refused)
        for a, b in refused:  # nothing gives way without cause
            assert any(barred(x, y) for x in members[entity[a]] for y in members[entity[b]])
        assert not (set(members) - set(before.values())) & seen
        events = run.id_changes.as_record_list()[logged:]
        for id in before.keys() & held.keys():
            moves = [(each["cluster_id"], each["to_cluster_id"]) for each in events]
            assert entity[id] == before[id] or (before[id], entity[id]) in moves
        assert {run.current_id(each) for each in seen} <= {*members, None}
