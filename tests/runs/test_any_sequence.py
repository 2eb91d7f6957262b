"""Random sequences of changes, held to a plain dictionary of what the run should hold."""

import random

import pytest
from linking import ignore_notices
from running import entity_of

import matchweight
from matchweight import MatchweightError, Run
from matchweight.datasets import people

pytestmark = ignore_notices

STEPS = 14
SPELLINGS = ("{}", "{}.0", " {} ", "000{}")


def newcomers(seed):
    """Whole records, each of another household, so that any two are plainly strangers."""
    records, truth = people(1500, seed)
    rows = records.drop_columns(["unique_id", "phones"]).to_pylist()
    homes = zip(truth["household"].to_pylist(), rows, strict=True)
    return iter({home: row for home, row in homes if None not in row.values()}.values())


class Reference:
    """Each step changes the run, and says here what that should come to."""

    def __init__(self, seed, path):
        self.luck, self.people = random.Random(seed), newcomers(seed)
        self.rows = {id: next(self.people) for id in range(1, 61)}
        self.rows |= {60 + id: self.rows[id] | {"email": None} for id in range(1, 31)}
        self.removed, self.verdicts, self.last_id = {}, {}, 90
        matchweight.dedupe(self.file(self.rows, "{}")).save(path)
        self.run = Run.open(path)

    def file(self, rows, spelling=None):
        spelling = spelling or self.luck.choice(SPELLINGS)
        lines = [{"unique_id": spelling.format(id), **row} for id, row in rows.items()]
        return self.luck.sample(lines, len(lines))

    def some(self, most=4):
        return self.luck.sample(sorted(self.rows), self.luck.randint(1, most))

    def forget(self, id):
        self.verdicts = {pair: each for pair, each in self.verdicts.items() if id not in pair}

    def add(self):
        new = {self.last_id + n: next(self.people) for n in range(1, self.luck.randint(2, 5))}
        self.last_id = max(new)
        again = {id: self.rows[id] for id in self.some()}
        change = self.run.add(self.file(new | again))
        assert (change.added, change.updated, change.unchanged) == (len(new), 0, len(again))
        self.rows |= new

    def update_in_part(self):
        column, donor = self.luck.choice(["email", "address", "surname"]), next(self.people)
        parts = {id: {column: donor[column]} for id in self.some()}
        self.run.add(self.file(parts))
        self.rows |= {id: self.rows[id] | part for id, part in parts.items()}

    def reuse_ids(self):
        decided = [id for pair in self.verdicts for id in pair][:1]
        strangers = {id: next(self.people) for id in (*decided, *self.some(2))}
        with pytest.raises(MatchweightError, match="do not resemble"):
            self.run.add(self.file(strangers))
        if self.luck.random() < 0.6:
            self.run.add(self.file(strangers), if_unlike="replace")
            self.rows |= strangers
            for id in strangers:
                self.forget(id)

    def remove(self):
        for id in self.some(2):
            self.run.remove(self.names()[id])
            self.removed[id] = self.rows.pop(id)
            self.forget(id)

    def export_again(self):
        restore = self.luck.random() < 0.3
        change = self.run.add(self.file(self.rows | self.removed), restore=restore)
        assert change.held_back == len(self.removed) * (not restore)
        if restore:
            self.rows, self.removed = self.rows | self.removed, {}

    def decide(self):
        free = sorted(self.rows.keys() - {id for pair in self.verdicts for id in pair})
        pair, verdict = self.luck.sample(free, 2), self.luck.choice(["match", "no_match"])
        self.run.decide(*map(self.names().get, pair), verdict)
        self.run.update()
        self.verdicts[frozenset(pair)] = verdict

    def retrain(self):
        self.run.update(retrain=True)

    def names(self):
        return {number(name): name for name in entity_of(self.run)}

    def check(self):
        self.run = run = Run.open(self.run.path)
        held = run.clusters.as_record_list()
        assert sorted(number(row["unique_id"]) for row in held) == sorted(self.rows)
        for row in held:
            expected = self.rows[number(row["unique_id"])]
            assert {name: row[name] for name in expected} == expected
        logged = run.decisions.standing().pairs()
        assert self.verdicts == {
            frozenset(number(key.id) for key in pair): each.verdict for pair, each in logged.items()
        }
        entity = {number(name): each for name, each in entity_of(run).items()}
        for (a, b), verdict in self.verdicts.items():
            assert (entity[a] == entity[b]) == (verdict == "match")


def number(id):
    return int(float(id))


@pytest.mark.parametrize("seed", range(4))
def test_no_record_is_lost_doubled_or_overwritten_unasked(seed, tmp_path):
    run = Reference(seed, tmp_path / "run")
    steps = [run.add, run.update_in_part, run.reuse_ids, run.remove, run.export_again, run.decide]
    for step in run.luck.sample([*steps, run.retrain] * 2, STEPS):
        step()
        run.check()
