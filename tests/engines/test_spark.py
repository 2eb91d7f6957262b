"""What only Spark does: cleaning, entities, skewed blocks and a model with no settings."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from linking import assert_same_pairs, by_pair, groups, ignore_notices, population, table

import matchweight
import matchweight.comparison_library as cl
from matchweight import DuckDBAPI, Linker, MatchweightError, SettingsCreator, SparkAPI, block_on
from matchweight.blocking_rule_library import nearest_neighbours
from matchweight.datasets import people

pytestmark = [pytest.mark.external, ignore_notices]


def on_keys(run, folder):
    """The run's model, saved, without any rule on nearest neighbours."""
    rules = [rule for rule in run.model.rules if "nearest_neighbours" not in str(rule)]
    run.model.blocking_rules_to_generate_predictions = rules
    run.linker.misc.save_model_to_json(folder / "model.json")
    return folder / "model.json"


def assert_same_entities(ours, theirs):
    """One machine numbers its entities, and Spark calls each by its least key."""
    assert groups(ours.clusters) == groups(theirs.clusters)
    assert len(groups(ours.clusters)) < 0.8 * len(ours.clusters)
    tables = (run.clusters.as_pyarrow_table().drop_columns("cluster_id") for run in (ours, theirs))
    assert_same_pairs(*tables)


def test_a_saved_automatic_model_gives_the_same_entities(spark, tmp_path):
    records = population().records
    copies = records.take([5] * 25).set_column(0, "unique_id", pa.array(range(9000, 9025)))
    records = pa.concat_tables([records, copies.cast(records.schema)])
    model = on_keys(matchweight.dedupe(records), tmp_path)
    here = matchweight.dedupe(records, model=model)
    engine = SparkAPI(spark, rows_per_task=1200)
    there = matchweight.dedupe(spark.createDataFrame(records), model=model, engine=engine)
    assert here.model.cleaning_recipe["rules"]
    assert_same_entities(here, there)
    for column in ("match_weight", "link_probability", "linked"):
        assert by_pair(there.pairs, column) == pytest.approx(by_pair(here.pairs, column), abs=1e-9)


def test_rivals_in_one_task_know_of_those_in_the_others(spark, tmp_path):
    records, truth = people(1500, seed=2)
    firsts = pc.index_in(truth["entity"].unique(), truth["entity"])
    lasts = pc.subtract(1499, pc.index_in(truth["entity"].unique(), truth["entity"][::-1]))
    paired = pc.not_equal(firsts, lasts)
    tables = [
        records.take(rows.filter(paired)).select(["unique_id", "first_name", "surname", "city"])
        for rows in (firsts, lasts)
    ]
    run = matchweight.link(*tables, one_to_one=True)
    # With one rule each surname is a component of its own, so that they fall to several tasks.
    run.model.blocking_rules_to_generate_predictions = [block_on("surname")]
    model = on_keys(run, tmp_path)
    here = matchweight.link(*tables, model=model)
    frames = map(spark.createDataFrame, tables)
    there = matchweight.link(*frames, model=model, engine=SparkAPI(spark, rows_per_task=400))
    assert_same_entities(here, there)
    ours, theirs = (
        run.linker.clustering.cluster_using_single_best_links(run.pairs, ["table_0"], 0.5)
        for run in (here, there)
    )
    assert_same_pairs(ours.as_pyarrow_table(), theirs.as_pyarrow_table())


def test_dedupe_takes_a_dataframe_and_chooses_its_model_on_a_sample(spark, monkeypatch):
    monkeypatch.setattr("matchweight.runs.spark.SAMPLE_ROWS", 1500)
    records, truth = population()
    frame = spark.createDataFrame(records.drop_columns("unique_id")).cache()
    run = matchweight.dedupe(frame.withColumn("id", frame["surname"]))
    assert "a random 50.00% of the rows" in repr(run)
    assert run.model.unique_id_column_name == "unique_id"
    clusters = run.clusters.as_spark_dataframe()
    run.clusters.engine.close()
    assert frame.storageLevel.useMemory
    assert clusters.columns == ["cluster_id", "confidence", "unique_id", *frame.columns, "id"]
    assert clusters.count() == len(records)
    entities = len(truth["entity"].unique())
    assert clusters.select("cluster_id").distinct().count() == pytest.approx(entities, rel=0.05)


def test_one_huge_block_and_the_terms_of_text_are_shared_between_tasks(spark, tmp_path):
    records = population().records[:600].append_column("all", pa.array([1] * 600))
    text = cl.CustomComparison(
        [
            {"sql_condition": "ngram_cosine(email_l, email_r) >= 0.6"},
            {"sql_condition": "ELSE"},
        ],
        "email",
    )
    settings = SettingsCreator("dedupe_only", [text], [block_on("all")], 0.01)
    engine = SparkAPI(spark, rows_per_task=300)
    spark.sparkContext.setCheckpointDir(str(tmp_path / "checkpoints"))
    try:
        linker = Linker(records, settings, engine)
        theirs = linker.inference.predict(0.5)
    finally:
        spark.sparkContext._jsc.sc().setCheckpointDir(None)
    theirs.to_parquet(tmp_path / "pairs.parquet")
    ours = Linker(records, settings).inference.predict(0.5).as_pyarrow_table()
    assert len(ours) > 50
    assert_same_pairs(ours, pq.read_table(tmp_path / "pairs.parquet"))
    (grid,) = linker._backend.job.workspace._grids.values()
    assert grid.ways.tolist() == [8]
    assert list(tmp_path.glob("checkpoints/*/rdd-*"))
    engine.close()
    assert not list(tmp_path.glob("checkpoints/*/rdd-*"))


def test_what_spark_cannot_do_is_refused_by_name(spark):
    records, engine = table(name=["a", "b"]), SparkAPI(spark)
    settings = SettingsCreator("dedupe_only", [cl.ExactMatch("name")], [block_on("name")])
    near = replace(settings, blocking_rules_to_generate_predictions=[nearest_neighbours("name")])
    with pytest.raises(MatchweightError, match="Spark cannot run nearest_neighbours"):
        Linker(records, near, engine)
    linker = Linker(records, settings, engine)
    with pytest.raises(MatchweightError, match="Spark cannot run evaluation"):
        _ = linker.evaluation
    with pytest.raises(MatchweightError, match="Spark cannot run compute_tf_table"):
        linker.table_management.compute_tf_table("name")
    with pytest.raises(MatchweightError, match="1 ids of these pairs are in no table"):
        linker.clustering.cluster_pairwise_predictions_at_threshold(
            {"unique_id_l": [0], "unique_id_r": [7]}
        )
    strong = linker.inference.predict(0.9).as_spark_dataframe().where("match_key = 0")
    with pytest.raises(MatchweightError, match="weaker ones are gone"):
        linker.clustering.cluster_pairwise_predictions_at_threshold(strong, 0.5)
    assert "name" in linker.visualisations.match_weights_chart().to_json()
    pair = {"name": "a"}, {"name": "a"}
    expected = Linker(records, settings, DuckDBAPI()).inference.score_pair(*pair)
    assert linker.inference.score_pair(*pair).as_record_list() == expected.as_record_list()


CLUSTER = """
import sys
from engines.servers import start_spark
from linking import assert_same_pairs, population, trained
from matchweight import Linker, SparkAPI

spark, records = start_spark(sys.argv[1], "local-cluster[2,1,1024]"), population().records
here = trained(records)
there = Linker(spark.createDataFrame(records), here.settings, SparkAPI(spark, rows_per_task=1500))
ours, theirs = (linker.inference.predict(0.5).as_pyarrow_table() for linker in (here, there))
assert_same_pairs(ours, theirs)
spark.stop()
"""


def test_executors_in_processes_of_their_own(tmp_path):
    subprocess.run(
        [sys.executable, "-c", CLUSTER, tmp_path], cwd=Path(__file__).parents[1], check=True
    )
