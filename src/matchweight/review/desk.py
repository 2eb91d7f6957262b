"""One reviewer at one run: what each page of the app shows, and the decisions made on it."""

import getpass
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from matchweight.errors import MatchweightError, check_names
from matchweight.evaluation.pairs import compared
from matchweight.model.weights import to_weight
from matchweight.report.explainer import Explainer, balance
from matchweight.report.page_data import Group, PageData, Plain, arithmetic, model_of, verdict
from matchweight.report.samples import Clusters, ScenarioSamples
from matchweight.review.queues import Queue, estimate, pair_of
from matchweight.review.search import Search
from matchweight.review.what_if import Edits, what_if
from matchweight.runs.decisions import Decision, Kind, StandingDecisions, Verdict, levels_of
from matchweight.runs.folder import current
from matchweight.runs.run import Run

LISTED, EXAMPLES, MOST_EXAMPLES = 200, 5, 1000
OTHERS, CLUSTER_RECORDS, NEARBY, FOUND = 3, 20, 5, 30
LONGEST_VALUE = 2000
# A merge or a split stands for every pair across it.
MOST_PAIRS = 50_000


class Desk:
    """Records are named by row, which lasts as long as the run does not change."""

    def __init__(self, folder: Path, who: str = "") -> None:
        self._folder, self._generation = folder, current(folder)
        self._run = run = Run.open(folder)
        if not len(run.scored.left):
            raise MatchweightError(f"{folder} has no pairs to review: each record stands alone.")
        self._name, self._who = folder.resolve().name, who or getpass.getuser()
        self._log = run.decisions
        self._standing = self._log.standing()
        self._explainer = explainer = Explainer(run.job, run.scored, run.resolution)
        self._layout, self._graph = explainer.layout, explainer.graph
        self._exhibits, self._search = PageData(explainer, LONGEST_VALUE), Search(self._layout)
        self._scenarios = scenarios = run.evaluation.scenarios()
        self._situations = ScenarioSamples(scenarios, run.scored, run.resolution)
        self._clusters = Clusters(run.scored, self._graph)
        self._queues = {
            "sample": Queue.sample(run, self._layout, scenarios),
            "doubtful": Queue.doubtful(run, self._layout),
        }
        self._levels = levels_of(run.job.settings)
        self._warm_up()

    def check_current(self) -> None:
        """After a change, rows mean other records, and some of ours may have been erased."""
        if current(self._folder) != self._generation:
            raise MatchweightError("The run has changed. Start `matchweight review` again.")

    def about(self) -> Plain:
        model = model_of(self._run.job, self._layout)
        return {"name": self._name, "who": self._who, "model": model}

    def progress(self) -> Plain:
        seen, sample = self._now(), self._queues["sample"]
        wholes = self._wholes()
        known = {name: wholes[name] for name in self._situations.codes_of(wholes)}
        found = estimate(sample, self._scenarios, seen.pairs(), known)
        pending = sum(each.number > self._run.applied for each in seen.decisions)
        return found.to_dict() | {"pending": pending}

    def scenarios(self) -> list[Plain]:
        """Those with most errors to expect, always some of them undecided, and any decided."""
        situations, wholes = self._situations, self._wholes()
        codes = situations.most_at_stake(LISTED + len(wholes)).tolist()
        codes = dict.fromkeys([*codes, *situations.codes_of(wholes).values()])
        shown = situations.describe(np.array([*codes]))
        return [each | {"decision": _about(wholes.get(each["name"]))} for each in shown]

    def examples(self, scenario: str, skip: int) -> list[Plain]:
        (groups,) = self._situations.examples([scenario], min(skip, MOST_EXAMPLES) + EXAMPLES)
        return self._exhibits.groups(groups[-EXAMPLES:])

    def queue(self, name: str) -> Plain:
        check_names([name], self._queues, "queue")
        queue = self._queues[name]
        waiting = queue.waiting(self._now().pairs())
        return {
            "done": len(queue.keys) - len(waiting),
            "total": len(queue.keys),
            "next": self.pair(*queue.rows[waiting[0]]) if waiting else None,
        }

    def pair(self, a: int, b: int) -> Plain:
        """Two records, and then the others of their clusters that are most like them."""
        self._check([a, b])
        graph, found = self._graph, self._explainer.of_rows(a, b)
        notes: dict[int, Plain] = {a: {}, b: {}}
        for side, own in enumerate((a, b)):
            others = [row for row in graph.around(own, 2 * OTHERS + 2).tolist() if row not in notes]
            note = {"beside": side, "note": "with both" if found.linked else f"with {'AB'[side]}"}
            notes |= dict.fromkeys(others[:OTHERS], note)
        records = self._exhibits.records(list(notes))
        return {
            "records": [each | notes[each["row"]] for each in records],
            "pairs": [{"ends": (0, 1)} | verdict(found)],
            "sizes": [graph.size_of(a), graph.size_of(b)],
            "decision": _about(self._now().pairs().get(pair_of(*self._layout.keys([a, b])))),
        }

    def clusters(self) -> list[Plain]:
        labels = self._clusters.suspects[:LISTED]
        records = self._exhibits.records(labels.tolist())
        return [
            about | {"record": record}
            for about, record in zip(self._clusters.describe(labels), records, strict=True)
        ]

    def cluster(self, row: int) -> Plain:
        """A record's cluster, the clusters that came nearest to joining it, and its decisions."""
        self._check([row])
        graph, label = self._graph, self._graph.labels[[row]]
        (members,) = self._clusters.members(label, CLUSTER_RECORDS)
        rows = members if row in members else [row, *members[1:]]
        nearby: dict[int, tuple[int, int]] = {}
        for edge in graph.leaving(row)[: 20 * NEARBY]:
            a, b = int(graph.left[edge]), int(graph.right[edge])
            ours, theirs = (a, b) if graph.labels[a] == label[0] else (b, a)
            nearby.setdefault(int(graph.labels[theirs]), (ours, theirs))
        ends = list(nearby.values())[:NEARBY]
        strangers = self._exhibits.records([theirs for _, theirs in ends])
        keys = set(self._layout.keys(rows))
        decisions = [
            each
            for each in self._now().decisions
            if not (keys.isdisjoint(each.left) and keys.isdisjoint(each.right))
        ]
        return {
            **self._clusters.describe(label)[0],
            **self._exhibits.groups([Group.whole(rows)])[0],
            "label": int(label[0]),
            "nearby": [
                record | {"nearest": ours, "size": graph.size_of(theirs)}
                for record, (ours, theirs) in zip(strangers, ends, strict=True)
            ],
            "decisions": self._listed(decisions),
        }

    def search(self, query: str) -> list[Plain]:
        rows = self._search.find(query, FOUND)
        return [
            each | {"size": self._graph.size_of(each["row"])}
            for each in self._exhibits.records(rows)
        ]

    def what_if(self, rows: Sequence[int], edits: Sequence[Edits]) -> Plain:
        self._check(rows)
        if not len(rows) == len(edits) == 2:
            raise MatchweightError("Give two records, and the changes to each.")
        fall, values = what_if(self._run.job, self._layout, rows, edits)
        matches = fall.match_weight >= to_weight(self._run.resolution.threshold)
        return {
            "records": [
                record | {"values": self._exhibits.values(own)}
                for record, own in zip(self._exhibits.records(rows), values, strict=True)
            ],
            "pairs": [
                {"ends": (0, 1), "linked": matches, "why": balance(fall, matches)}
                | arithmetic(fall)
            ],
        }

    def history(self) -> list[Plain]:
        return self._listed(self._now().decisions)

    def judge_scenario(self, scenario: str, verdict: Verdict) -> Plain:
        if not self._situations.codes_of([scenario]):
            raise MatchweightError(f"There is no scenario {scenario!r}.")
        return self._add(
            Decision("scenario", verdict, scenario=scenario, levels=self._levels, who=self._who)
        )

    def judge_pair(self, a: int, b: int, verdict: Verdict) -> Plain:
        self._check([a, b])
        return self._across("pair", verdict, [a], [b])

    def merge(self, a: int, b: int) -> Plain:
        """The clusters of these two records are one entity."""
        self._check([a, b])
        if self._graph.labels[a] == self._graph.labels[b]:
            raise MatchweightError("Those records are in one cluster already.")
        return self._across("merge", "match", *(self._graph.members(r).tolist() for r in (a, b)))

    def split(self, rows: Sequence[int]) -> Plain:
        """These records do not belong with the rest of their cluster."""
        self._check(rows)
        members = self._graph.members(rows[0])
        if not np.isin(rows, members).all() or len(set(rows)) == len(members):
            raise MatchweightError("To split a cluster, choose some of its records, but not all.")
        return self._across("split", "no_match", rows, np.setdiff1d(members, rows).tolist())

    def undo(self, number: int | None = None) -> Plain:
        """Withdraw a decision, by default this reviewer's newest, and say where it was made."""
        fitting = [
            each
            for each in self._now().decisions
            if each.number == number or (number is None and each.who == self._who)
        ]
        if not fitting:
            raise MatchweightError("There is nothing to undo.")
        undone = fitting[-1]
        self._log.undo(undone.number, self._who)
        rest = [each for each in self._standing.decisions if each is not undone]
        self._standing = StandingDecisions(rest, self._standing.last + 1)
        return self._listed([undone])[0]

    def _across(
        self, kind: Kind, verdict: Verdict, left: Sequence[int], right: Sequence[int]
    ) -> Plain:
        if len(left) * len(right) > MOST_PAIRS:
            raise MatchweightError(
                f"That {kind} would decide {len(left) * len(right):,} pairs at once, and the limit "
                f"is {MOST_PAIRS:,}. Clusters this large call for a change to the model."
            )
        ours, theirs = (tuple(self._layout.keys(rows)) for rows in (left, right))
        return self._add(Decision(kind, verdict, ours, theirs, who=self._who))

    def _add(self, decision: Decision) -> Plain:
        before = self._now()
        (logged,) = self._log.add(decision)
        # If someone else wrote meanwhile, `last` will not match, and `_now` reads the log again.
        self._standing = StandingDecisions([*before.decisions, logged], before.last + 1)
        return {"number": logged.number}

    def _now(self) -> StandingDecisions:
        if self._log.last != self._standing.last:
            self._standing = self._log.standing()
        return self._standing

    def _wholes(self) -> dict[str, Decision]:
        decisions = self._now().decisions
        return {d.scenario: d for d in decisions if d.scenario and d.levels == self._levels}

    def _listed(self, decisions: Sequence[Decision]) -> list[Plain]:
        """The newest first, each with the first few records of either side."""
        shown = decisions[: -LISTED - 1 : -1]
        sides = [(each.left[:OTHERS], each.right[:OTHERS]) for each in shown]
        rows = self._layout.rows_of([key for both in sides for side in both for key in side])
        names = dict(zip(rows, self._layout.names(list(rows.values())), strict=True))
        return [
            {
                **(_about(each) or {}),
                "scenario": each.scenario,
                "isOutdated": each.levels not in (None, self._levels),
                "sizes": (len(each.left), len(each.right)),
                "sides": [
                    [{"row": rows.get(key), "name": names.get(key, key.id)} for key in side]
                    for side in both
                ],
            }
            for each, both in zip(shown, sides, strict=True)
        ]

    def _check(self, rows: Sequence[int]) -> None:
        count = len(self._graph.labels)
        if not rows or not all(type(row) is int and 0 <= row < count for row in rows):
            raise MatchweightError("There is no such record.")

    def _warm_up(self) -> None:
        """Make whatever is made on first use, so that no page has to wait for it."""
        a, b = self._queues["sample"].rows[0]
        compared(self._run.job, np.array([a]), np.array([b]))
        self.pair(a, b)
        self.cluster(a)
        self.what_if([a, b], [{}, {}])
        self.examples(self.scenarios()[0]["name"], 0)
        self._scenarios.estimate_at([0], [True])
        self.progress()


def _about(decision: Decision | None) -> Plain | None:
    names = ("number", "kind", "verdict", "who", "at")
    return {name: getattr(decision, name) for name in names} if decision else None
