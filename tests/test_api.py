"""Every name on the API page works when it is used in the plainest way."""

import re
from pathlib import Path

import pytest
from linking import ignore_notices
from running import PEOPLE, command

import matchweight as mw
import matchweight.comparison_level_library as cll
import matchweight.comparison_library as cl
from matchweight import blocking_analysis, blocking_rule_library, exploratory, metrics
from matchweight.clean import Recipe, propose, rules
from matchweight.datasets import people

pytestmark = ignore_notices

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text("utf-8")
RECORDS = PEOPLE.append_column("entity", people(600, seed=3).truth["entity"])
ONE, OTHER = RECORDS.to_pylist()[:2]
# Each record beside the next by birth date, with labels that are often wrong.
_IN_ORDER = RECORDS.drop_null().sort_by("dob")["unique_id"].to_pylist()
LABELS = {
    "unique_id_l": _IN_ORDER[:-1],
    "unique_id_r": _IN_ORDER[1:],
    "clerical_match_score": [at % 2 for at in range(len(_IN_ORDER) - 1)],
}
# These need their servers, and tests/engines uses them.
REMOTE = {"SparkAPI", "TrinoAPI", "AthenaAPI"}


def section(title):
    return PAGE.split(f"## {title}\n")[1].split("\n## ")[0]


def names_in(text):
    """Of `name`, `name(arguments)` and `Class.name(arguments)`."""
    return set(re.findall(r"`(?:\w+\.)?(\w+)(?:\([^`]*\))?`", text))


def first_cells(title):
    return names_in("".join(re.findall(r"^\|[^|]*", section(title), re.M)))


def new_linker():
    comparisons = [
        cl.NameComparison("surname"),
        cl.ExactMatch("dob"),
        cl.CustomComparison([cll.ExactMatchLevel("city"), cll.ElseLevel()]),
    ]
    blocking = [mw.block_on("surname"), blocking_rule_library.block_on("dob")]
    return mw.Linker(RECORDS, mw.SettingsCreator("dedupe_only", comparisons, blocking, 0.002))


def test_every_method_of_a_linker(tmp_path):
    linker, rule = new_linker(), mw.block_on("dob")
    linker.training.train()
    pairs = linker.inference.predict(0.01)
    clusters = linker.clustering.cluster_entities(pairs)
    gold = {"gold": "entity"}
    calls = {
        "inference": {
            "predict": [],
            "deterministic_link": [],
            "score_pair": [ONE, OTHER],
            "score_pairs": [[ONE], [OTHER]],
            "predict_within": [RECORDS[:300]],
            "predict_between": [RECORDS[:300], RECORDS[300:]],
        },
        "clustering": {
            "cluster_entities": [pairs],
            "cluster_pairwise_predictions_at_threshold": [pairs, 0.5],
            "cluster_using_single_best_links": [pairs, []],
            "compute_graph_metrics": [pairs, clusters],
        },
        "blocking_analysis": {
            "count_comparisons_from_blocking_rules": [],
            "chart_comparisons_from_blocking_rules": [],
            "n_largest_blocks": [rule],
        },
        "evaluation": {
            "evaluate": [gold],
            "self_assessment": [],
            "prediction_errors": [gold],
            "blocking_recall": [gold],
            "subgroups": ["gender"],
            "suspects": [],
            "unlinkables": [0.999999],
            "graph_metrics": [],
            "scenarios": [],
            "adversarial_tests": [],
            "accuracy_analysis_from_labels_column": ["entity"],
            "accuracy_analysis_from_labels_table": [LABELS],
            "prediction_errors_from_labels_column": ["entity"],
            "prediction_errors_from_labels_table": [LABELS],
        },
        "visualisations": {"explain": [1, 2], "write_report": [tmp_path / "report.html"]},
        "misc": {"save_model_to_json": [], "predict_sql": []},
        "table_management": {
            "compute_tf_table": ["surname"],
            "register_term_frequency_lookup": [{"surname": ["x"], "tf_surname": [0.1]}, "surname"],
        },
        "training": {
            "train": [],
            "estimate_probability_two_random_records_match": [[rule], 0.8],
            "estimate_u_using_random_sampling": [],
            "estimate_parameters_using_expectation_maximisation": [rule],
            "estimate_m_from_label_column": ["entity"],
            "estimate_m_from_pairwise_labels": [LABELS],
        },
    }
    assert names_in(section("Linker")) <= {*calls, *(n for each in calls.values() for n in each)}
    for part, methods in calls.items():
        for name, arguments in methods.items():
            method, before = getattr(getattr(linker, part), name), linker.settings.to_dict()
            result = method(**gold) if arguments and arguments[0] is gold else method(*arguments)
            if part == "training":
                assert linker.settings.to_dict() != before, name
            elif name not in ("write_report", "register_term_frequency_lookup"):
                assert result, name
    assert (tmp_path / "report.html").exists()


def test_suspects_are_clusters_that_the_user_can_look_up():
    run = mw.dedupe(PEOPLE)
    own = run.linker.clustering.cluster_entities(run.linker.inference.predict(0.001))
    for evaluation, clusters in (run.evaluation, run.clusters), (run.linker.evaluation, own):
        ids, suspects = clusters.as_pyarrow_table()["cluster_id"], evaluation.suspects()
        sizes = {each["values"]: each["counts"] for each in ids.value_counts().to_pylist()}
        found = {each["cluster_id"]: each["n_nodes"] for each in suspects.as_record_list()}
        assert found == {id: size for id, size in sizes.items() if size > 1}


@pytest.mark.parametrize("most", [3, 20, 200])
def test_train_stops_at_max_iterations_and_says_so(most):
    linker = new_linker()
    linker.settings.max_iterations, linker.settings.em_convergence = most, 0
    fit = linker.training.train()
    assert linker.job.sessions[-1].iterations == most
    assert fit.trusted == (most > 3) != ("max_iterations" in "".join(fit.doubts))


def test_every_member_of_a_run(tmp_path):
    run = mw.link(PEOPLE[:250], PEOPLE[250:500])
    run.save(tmp_path / "run")
    run = mw.Run.open(run.path)
    run.write_report(tmp_path / "report.html")
    for pair, verdict in ((1, 300), "match"), ((2, 300), "match"), ((1, 2), "no_match"):
        run.decide(*pair, verdict)
    found = {
        "update": run.update().conflicts,
        "add": run.add(PEOPLE[500:], source="table_1").added,
        "remove": run.remove(3).removed,
        "review": run.review(0, 1),
        "explain": run.explain(1, 2).why,
        "current_id": run.current_id(1),
        "search": run.search(PEOPLE.to_pylist()[0]),
        "write_report": (tmp_path / "report.html").read_bytes(),
        "decide": run.decisions.standing().decisions,
        **dict.fromkeys(["save", "open"], run.clusters),
    }
    for name in names_in(section("Run")):
        assert found[name] if name in found else getattr(run, name), name


def test_every_name_of_the_package_and_every_module(tmp_path):
    pairs = {"unique_id_l": [1], "unique_id_r": [2], "match_probability": [0.9]}
    gold, run = mw.LabeledPairs.from_pairs([(1, 2)]), mw.dedupe(PEOPLE[:100])
    mw.write_table(PEOPLE, file := tmp_path / "people.csv")
    rule = {"blocking_rule": "l.dob = r.dob", "link_type": "dedupe_only"}
    checks = {
        "dedupe Run": isinstance(run, mw.Run),
        "link": mw.link(PEOPLE[:100], PEOPLE[100:200]).links,
        "Linker SettingsCreator block_on": new_linker().inference.predict(),
        "comparison_library comparison_level_library blocking_rule_library": new_linker().settings,
        "ColumnExpression": "LOWER"
        in str(mw.block_on(mw.ColumnExpression("city").lower())).upper(),
        "DuckDBAPI Result": isinstance(mw.DuckDBAPI().register(PEOPLE), mw.Result),
        "Explanation": isinstance(run.explain(1, 2), mw.Explanation),
        "Decisions": mw.Decisions(tmp_path).standing().last == 0,
        "read_table ReadOptions write_table": mw.read_table(file, mw.ReadOptions(separator=","))[0],
        "profile": mw.profile(PEOPLE)["dob"].kind == "date",
        "LabeledPairs metrics": metrics.linkage_metrics(pairs, gold=gold).f1 == 1,
        "connected_components": mw.connected_components(pairs),
        "block": mw.block(PEOPLE, columns=["surname"]),
        "index": mw.index(PEOPLE, columns=["surname"]).candidates(PEOPLE[:2]),
        "MatchweightError": issubclass(mw.MatchweightError, ValueError),
        "MatchweightWarning": issubclass(mw.MatchweightWarning, Warning),
        "blocking_analysis": blocking_analysis.n_largest_blocks(PEOPLE, **rule),
        "clean": Recipe([*propose(mw.profile(PEOPLE)).rules, rules.DropNulls("dob")]).apply(PEOPLE),
        "exploratory": exploratory.completeness_chart(PEOPLE).to_dict(),
        "datasets": len(people(5).records) == 5,
    }
    assert not [names for names, result in checks.items() if not result]
    used = {name for names in checks for name in names.split()}
    assert first_cells("In `matchweight`") | first_cells("Modules") == used | REMOTE


def test_every_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matchweight.review.app.serve", lambda desk, port, say: say("a test"))
    mw.write_table(PEOPLE[:200], "a.csv")
    mw.write_table(PEOPLE[200:300], "b.csv")
    lines = [
        "profile a.csv",
        "clean a.csv",
        "link a.csv b.csv",
        "dedupe a.csv --out run",
        "explain run 1 2",
        "report run",
        "review run",
        "labels run --export pairs.xlsx",
        "evaluate run",
        "add run b.csv",
        "remove run 1",
        "decide run 2 3 match",
        "update run",
        "resolve run 5",
        "search run surname=smith",
    ]
    assert first_cells("Commands") == {line.split()[0] for line in lines}
    for line in lines:
        assert command(capsys, *line.split())
