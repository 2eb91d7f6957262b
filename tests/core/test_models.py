"""Defining, saving and loading models, and the thresholds that they run at."""

import json
import math
from pathlib import Path

import pytest
from linking import (
    LOWERINGS,
    by_pair,
    groups,
    ignore_notices,
    link,
    only,
    population,
    table,
    trained,
)

import matchweight.comparison_level_library as cll
import matchweight.comparison_library as cl
from matchweight import Linker, MatchweightError, MatchweightWarning, SettingsCreator, block_on

pytestmark = ignore_notices
NAMES = table(x=["ann", "ann", "anne", "bob"])


def test_a_model_of_format_version_1_keeps_loading():
    rows = table(name=["ann", "ann", "anne", "zed", "zed"], tags=[["a"]] * 5)
    linker = Linker(rows, Path(__file__).parent / "fixtures" / "version_1.json")
    weights = by_pair(linker.inference.predict())
    # The prior is -2 bits. In the saved frequencies, ann is half of all names and zed unseen.
    assert weights[0, 1] == pytest.approx(-2 + math.log2(0.5 / 0.5))
    assert weights[3, 4] == pytest.approx(-2 + math.log2(0.5 / 0.25))
    assert weights[0, 2] == pytest.approx(-2 + 1.5)
    assert weights[0, 3] == pytest.approx(-2 + math.log2(0.25 / 0.5))


def test_a_pair_keeps_its_weight_in_another_batch_and_the_json_holds_no_value(tmp_path):
    records, path = population().records, tmp_path / "model.json"
    linker = trained(records)
    linker.misc.save_model_to_json(path)
    before = by_pair(linker.inference.predict())
    after = by_pair(Linker(records[:600], path).inference.predict())
    assert len(after) > 100
    assert after == pytest.approx({pair: before[pair] for pair in after}, abs=1e-9)
    assert "smith" in records["surname"].to_pylist()
    assert "smith" not in path.read_text()
    left, right = next(iter(after))
    pair = linker.inference.score_pair(records[left - 1 : left], records[right - 1 : right], True)
    (scored,) = pair.as_record_list()
    assert scored["match_weight"] == pytest.approx(before[left, right])
    assert scored["found_by_blocking_rules"]
    assert len(linker.inference.score_pairs(records[:3], records[:4])) == 12
    with pytest.raises(MatchweightError, match="exists already"):
        linker.misc.save_model_to_json(path)
    (tmp_path / "model.frequencies.parquet").unlink()
    with pytest.warns(MatchweightWarning, match="counted from these records"):
        Linker(records, path)


def test_expressions_and_awkward_names_survive_saving(tmp_path):
    rows = table(**{'a"b': ["ann", "anne", "bob"], "Name (given)": ["x", "x", "y"]})
    model = [cl.NameComparison('a"b'), cl.ExactMatch('upper("Name (given)")')]
    linker = link(rows, model, [block_on("Name (given)"), block_on('length("a""b")')])
    saved = linker.misc.save_model_to_json(tmp_path / "model.json")
    again = Linker(rows, tmp_path / "model.json")
    assert again.misc.save_model_to_json() == saved
    assert by_pair(again.inference.predict()) == pytest.approx(by_pair(linker.inference.predict()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "could not be read"),
        ("[]", "holds no model"),
        ("{}", "link_type"),
        ('{"matchweight_model_version": 3}', "Upgrade"),
        ('{"link_type": "dedupe"}', "Did you mean 'dedupe_only'"),
        ('{"link_type": "dedupe_only", "comparison": []}', "Did you mean 'comparisons'"),
        ('{"link_type": "dedupe_only", "comparisons": [3]}', "Expected a comparison"),
    ],
)
def test_a_bad_model_file_is_explained(text, message, tmp_path):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(MatchweightError, match=message):
        Linker(NAMES, tmp_path / "model.json")


@pytest.mark.parametrize("lowering", LOWERINGS)
@pytest.mark.parametrize(
    "sql",
    [
        "x_l = (select content from read_text('FILE'))",
        "x_l in (from 'FILE')",
        "x_l = read_text('FILE')",
        "x_l in records",
        "exists (select 1 from records)",
        "x_l = x_r; copy (select 1) to 'FILE'",
        "x_l = x_r) from t; --",
        "x_l = x_r and random() < 0.5",
    ],
)
def test_sql_in_a_model_reaches_no_file_or_table(sql, lowering, tmp_path):
    (file := tmp_path / "names.csv").write_text("ann")
    with pytest.raises(MatchweightError):
        level = cll.CustomLevel(sql.replace("FILE", str(file)))
        link(NAMES, [only(level)], engine={"lowering": lowering}).inference.predict()
    assert file.read_text() == "ann"


@pytest.mark.parametrize("sql", ["max(x_l) = max(x_r)", "unnest([x_l, 'a']) = x_r"])
def test_sql_that_is_not_one_value_for_each_pair_is_refused(sql):
    with pytest.raises(MatchweightError, match="The level"):
        link(NAMES, [only(cll.CustomLevel(sql))])


def test_a_new_record_is_scored_without_an_id():
    pair = link(NAMES, [cl.ExactMatch("x")]).inference.score_pair(NAMES[:1], {"x": "ann"})
    assert pair.as_record_list()[0]["gamma_x"] == 1


def test_ready_made_thresholds_are_sorted_and_custom_levels_are_not():
    loose_first = [cll.LevenshteinLevel("x", 3), cll.LevenshteinLevel("x", 1), cll.ElseLevel()]
    model = [cl.LevenshteinAtThresholds("x", [3, 1]), cl.CustomComparison(loose_first, "custom")]
    pairs = link(NAMES, model).inference.predict()
    assert [by_pair(pairs, "gamma_x")[0, other] for other in (1, 2, 3)] == [3, 2, 1]
    assert [by_pair(pairs, "gamma_custom")[0, other] for other in (1, 2, 3)] == [2, 2, 2]


def test_a_zero_is_lifted_and_an_untrained_level_is_named():
    comparison = cl.ExactMatch("x").configure(m_probabilities=[1, 0])
    with pytest.warns(MatchweightWarning, match="'Anything else' is 0"):
        linker = link(NAMES, [comparison])
    with pytest.warns(MatchweightWarning, match="default values: x: x is the same"):
        assert all(map(math.isfinite, by_pair(linker.inference.predict()).values()))


def test_thresholds_at_the_extremes():
    comparison = cl.LevenshteinAtThresholds("x", 1)
    comparison.graded[0].configure(match_weight=120)
    comparison.graded[1].configure(match_weight=90)
    linker = link(NAMES, [comparison])
    predict = linker.inference.predict
    assert [len(predict(0)), len(predict(1)), len(predict(threshold_match_weight=100))] == [6, 3, 1]
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(predict(), None, 100)
    assert groups(clusters) == [[0, 1], [2], [3]]
    with pytest.raises(MatchweightError, match="from 0 to 1, not 95"):
        predict(95)


def test_clustering_below_the_predicted_threshold_is_refused_even_from_a_file(tmp_path):
    linker = link(NAMES, [cl.ExactMatch("x")])
    pairs = linker.inference.predict(0.05)
    pairs.to_parquet(tmp_path / "pairs.parquet")
    cluster = linker.clustering.cluster_pairwise_predictions_at_threshold
    for given in (pairs, tmp_path / "pairs.parquet", pairs.as_pyarrow_table()):
        assert groups(cluster(given, 0.05)) == [[0, 1], [2], [3]]
        with pytest.raises(MatchweightError, match="weaker ones are gone"):
            cluster(given, 0.01)


def test_training_leaves_the_callers_settings_alone():
    settings = SettingsCreator("dedupe_only", [cl.ExactMatch("x")])
    before = json.dumps(settings.to_dict())
    linker = Linker(NAMES, settings)
    linker.training.estimate_u_using_random_sampling()
    assert json.dumps(settings.to_dict()) == before != json.dumps(linker.settings.to_dict())


def test_the_sql_can_be_printed():
    sql = link(NAMES, [cl.LevenshteinAtThresholds("x")], [block_on("x")]).misc.predict_sql(0.5)
    assert "levenshtein(" in sql
    assert "where weight >=" in sql
