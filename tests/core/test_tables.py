"""Tables that come in every form, and the ways in which they go wrong."""

import gc
import tempfile
import uuid
from datetime import date, datetime

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from linking import LOWERINGS, by_pair, groups, ignore_notices, link, only, population, table

import matchweight.comparison_level_library as cll
import matchweight.comparison_library as cl
from matchweight import DuckDBAPI, MatchweightError, MatchweightWarning, block_on
from matchweight.linkage import predictions
from matchweight.tables.spool import Spool

pytestmark = ignore_notices
each_lowering = pytest.mark.parametrize("engine", [{"lowering": name} for name in LOWERINGS])
NAMES = ["ann", "ann", "anne", "bob", None]


def gammas(linker, name="x"):
    return by_pair(linker.inference.predict(), f"gamma_{name}")


def clustered(linker):
    pairs = linker.inference.predict()
    return linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.05)


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows, _: rows.to_pandas(),
        lambda rows, _: rows.to_pandas().astype({"x": "category"}),
        lambda rows, _: rows.to_pandas().iloc[::-1],
        lambda rows, _: pl.from_arrow(rows),
        lambda rows, _: pl.from_arrow(rows).cast({"x": pl.Categorical}),
        lambda rows, _: duckdb.from_arrow(rows),
        lambda rows, _: rows.to_reader(2),
        lambda rows, _: rows.to_pylist(),
        lambda rows, _: rows.to_pydict(),
        lambda rows, _: DuckDBAPI().register(rows),
        lambda rows, path: pq.write_table(rows, path) or path,
        lambda rows, path: pq.write_table(rows, path) or str(path),
    ],
)
def test_every_kind_of_input_links_alike(convert, tmp_path):
    rows, model = table(x=NAMES), [cl.LevenshteinAtThresholds("x")]
    linker = link(convert(rows, tmp_path / "rows.parquet"), model)
    assert gammas(linker) == gammas(link(rows, model))
    assert groups(clustered(linker)) == [[0, 1], [2], [3], [4]]


def test_a_result_reads_alike_in_every_way(tmp_path):
    result = link(table(x=NAMES[:4]), [cl.ExactMatch("x")]).inference.predict()
    rows = result.as_record_list()
    assert len(result) == len(rows) == 6
    assert pa.table(result).to_pylist() == pl.DataFrame(result).to_dicts() == rows
    assert result.as_pandas_dataframe().to_dict("records") == rows
    assert result.as_record_list(limit=2) == rows[:2]
    assert duckdb.sql("select * from result").to_arrow_table().to_pylist() == rows
    result.to_parquet(tmp_path / "a.parquet")
    result.to_csv(tmp_path / "a.csv")
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == rows
    assert pyarrow.csv.read_csv(tmp_path / "a.csv")["x_r"].to_pylist() == [r["x_r"] for r in rows]
    with pytest.raises(MatchweightError, match="exists already"):
        result.to_parquet(tmp_path / "a.parquet")
    assert "match_weight" in repr(result)


def test_a_notebook_shows_values_as_text():
    page = clustered(link(table(x=["<script>"] * 2), [cl.ExactMatch("x")]))._repr_html_()
    assert "<td>&lt;script&gt;</td>" in page
    assert "<script>" not in page


def test_pairs_beyond_memory_wait_in_a_private_folder_that_is_removed(tmp_path, monkeypatch):
    linker = link(population().records[:200], [cl.NameComparison("surname")])
    expected = linker.inference.predict().as_record_list()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(predictions, "BATCH_PAIRS", 1000)
    monkeypatch.setattr(predictions, "Spool", lambda batches, _: Spool(batches, 50_000))
    spilled = linker.inference.predict()
    assert [folder.stat().st_mode & 0o777 for folder in tmp_path.iterdir()] == [0o700]
    assert spilled.as_record_list() == spilled.as_record_list() == expected
    del spilled
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("ids", "message"),
    [([7, 8, 7], r"repeats.*\[7\]"), ([7, None, 8], r"rows \[2\]"), (["a", " ", "b"], "empty")],
)
def test_bad_ids_are_shown(ids, message):
    with pytest.raises(MatchweightError, match=message):
        link({"unique_id": ids})


def test_uuids_are_ids_and_bytes_ride_along():
    ids = [uuid.UUID(int=number * 7**44) for number in range(4)]
    photos = pa.array([b"\xff"] * 4, pa.large_binary())
    rows = pa.table({"unique_id": pa.array([i.bytes for i in ids], pa.uuid()), "photo": photos})
    rows, model = rows.append_column("x", [["z", "a", "a", "b"]])[1:], [cl.ExactMatch("x")]
    assert groups(clustered(link(rows, model))) == [[str(ids[1]), str(ids[2])], [str(ids[3])]]
    assert len(groups(clustered(link(rows.drop_columns("unique_id"), model)))) == 2


def test_one_id_may_be_in_two_tables():
    linker = link([table(x=["a"]), table(x=["a"])], [cl.ExactMatch("x")], link_type="link_only")
    assert groups(clustered(linker)) == [[0, 0]]


def test_generated_ids_differ_between_rows_and_between_files():
    ids = [
        row["unique_id"]
        for names in (NAMES, NAMES[:4])
        for row in clustered(link({"x": names}, [cl.ExactMatch("x")])).as_record_list()
    ]
    assert len(set(ids)) == 9


@each_lowering
@pytest.mark.parametrize(
    "name",
    [
        "group",
        "1st",
        "first-name",
        "owner's",
        "Name (given)",
        'a"b',
        "a.b",
        "l",
        "x_l",
        "draw",
        "rule",
    ],
)
def test_no_number_depends_on_a_name(name, engine):
    def weights(name):
        model, rules = [cl.NameComparison(name)], [block_on(name), block_on("unique_id % 2")]
        return by_pair(
            link(table(**{name: NAMES}), model, rules, engine=engine).inference.predict()
        )

    assert weights(name) == weights("x")


def test_an_input_called_cluster_id_is_kept():
    with pytest.warns(MatchweightWarning, match="cluster_id_input"):
        result = clustered(link(table(cluster_id=NAMES), [cl.ExactMatch("cluster_id")]))
    assert result.as_pyarrow_table()["cluster_id_input"].to_pylist() == NAMES
    assert groups(result) == [[0, 1], [2], [3], [4]]


def test_names_match_in_any_case_and_a_misspelling_is_offered_the_closest():
    assert gammas(link(table(X=NAMES), [cl.ExactMatch("x")]))[0, 1] == 1
    with pytest.raises(MatchweightError, match="Did you mean 'surname'"):
        link(table(surname=NAMES), [cl.ExactMatch("surnme")])


@each_lowering
@pytest.mark.parametrize(
    ("sizes", "link_type"),
    [([0], "dedupe_only"), ([1], "dedupe_only"), ([3], "dedupe_only"), ([3, 0], "link_only")],
)
def test_with_nothing_to_pair_each_record_stands_alone(sizes, link_type, engine):
    tables = [table(x=["a", "b", "c"], y=["d", "e", "f"])[:size] for size in sizes]
    model = [cl.NameComparison("x"), cl.ExactMatch("y")]
    linker = link(tables, model, [block_on("x")], link_type, engine)
    linker.training.estimate_probability_two_random_records_match([block_on("x")], 0.9)
    linker.training.estimate_u_using_random_sampling()
    session = linker.training.estimate_parameters_using_expectation_maximisation(block_on("x"))
    assert session.outcome == "no pairs"
    with pytest.warns(MatchweightWarning, match="stands alone"):
        assert groups(clustered(linker)) == [[row] for row in range(sizes[0])]


@each_lowering
@pytest.mark.parametrize(
    ("values", "comparison"),
    [
        ([None, None, None], cl.NameComparison("x")),
        ([None, None, None], cl.DateOfBirthComparison("x", input_is_string=True)),
        ([None, None, None], cl.ArrayIntersectAtSizes("x")),
        ([None, None, None], cl.DistanceInKMAtThresholds("x", "x", 1)),
        ([None, None, None], cl.CosineSimilarityAtThresholds("x")),
        ([None, None, None], cl.PairwiseStringDistanceFunctionAtThresholds("x", "jaro", 0.9)),
        ([np.nan, np.nan, np.nan], cl.EmailComparison("x")),
        ([np.nan, np.nan, 1.0], cl.ExactMatch("x")),
        (["", "", " "], cl.PostcodeComparison("x")),
        (["", "", " "], cl.DateOfBirthComparison("x", input_is_string=True)),
        (["\t", "\t", "a"], cl.LevenshteinAtThresholds("x")),
        ([[], [], ["a"]], cl.ArrayIntersectAtSizes("x")),
        ([[""], [""], [None]], cl.ArrayIntersectAtSizes("x")),
    ],
)
def test_missing_values_are_no_evidence(values, comparison, engine):
    linker = link(
        table(x=values), [comparison], engine=engine, probability_two_random_records_match=0.5
    )
    assert list(by_pair(linker.inference.predict()).values()) == [0, 0, 0]


def test_a_constant_column_is_no_evidence():
    records = population().records.append_column("x", pa.array(["uk"] * 3000))
    linker = link(records, [cl.ExactMatch(name) for name in ("x", "dob", "postcode")])
    linker.training.estimate_u_using_random_sampling()
    linker.training.estimate_parameters_using_expectation_maximisation(block_on("surname"))
    assert linker.settings.comparisons[0].graded[0].weight == pytest.approx(0, abs=0.01)


@each_lowering
@pytest.mark.parametrize(
    ("left", "right", "comparison", "gamma"),
    [
        (1234, 1235, cl.LevenshteinAtThresholds("x"), 2),
        (1234.0, 1234, cl.LevenshteinAtThresholds("x"), 3),
        (1234.0, 123.0, cl.LevenshteinAtThresholds("x"), 2),
        (2**60 + 1, float(2**60), cl.ExactMatch("x"), 0),
        (date(2000, 1, 2), datetime(2000, 1, 2), cl.ExactMatch("x"), 1),
        (
            date(2000, 1, 2),
            date(2000, 1, 3),
            cl.DateOfBirthComparison("x", input_is_string=True),
            4,
        ),
    ],
)
def test_values_are_compared_as_what_they_are(left, right, comparison, gamma, engine):
    tables = [table(x=[left]), table(x=[right])]
    assert gammas(link(tables, [comparison], [], "link_only", engine)) == {(0, 0): gamma}


def test_types_that_clash_are_both_named():
    tables = [table(x=["2000-01-02"]), table(x=[datetime(2000, 1, 2)])]
    with pytest.raises(MatchweightError, match=r"text in .* timestamp"):
        link(tables, [cl.ExactMatch("x")], link_type="link_only")
    with pytest.raises(MatchweightError, match="x is text"):
        link(tables[0], [only(cll.AbsoluteDifferenceLevel("x", 1))])


def test_extra_columns_are_kept_and_names_can_be_mapped():
    first, second = table(x=["a"], note=["kept"]), pa.table({"name": ["a"], "unique_id": [5]})
    with pytest.raises(MatchweightError, match="--map THAT_NAME=x"):
        link([first, second], [cl.ExactMatch("x")], link_type="link_only")
    second = DuckDBAPI().register(second, rename={"name": "x"})
    result = clustered(link([first, second], [cl.ExactMatch("x")], link_type="link_only"))
    assert groups(result) == [[0, 5]]
    assert result.as_pyarrow_table()["note"].to_pylist() == ["kept", None]


def test_dates_that_do_not_parse_are_counted_or_refused():
    model = [cl.DateOfBirthComparison("x", input_is_string=True)]
    with pytest.warns(MatchweightWarning, match="1 of 4 values") as caught:
        link(table(x=["2000-01-02"] * 3 + ["soon"]), model)
    assert caught[0].filename == link.__code__.co_filename
    with pytest.raises(MatchweightError, match="datetime_format"):
        link(table(x=["02/01/2000"] * 4), model)


def test_identical_rows_merge_only_on_their_score_and_never_in_a_duplicate_free_table():
    linker = link([table(x=["emily"] * 50)] * 2, [cl.ExactMatch("x")], link_type="link_and_dedupe")
    pairs, clustering = linker.inference.predict(), linker.clustering
    assert len(groups(clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.9))) == 100
    free = ["table_0", "table_1"]
    assert groups(clustering.cluster_using_single_best_links(pairs, free)) == [
        [n, n] for n in range(50)
    ]
    dropped = clustering.cluster_using_single_best_links(pairs, free, ties_method="drop")
    assert len(groups(dropped)) == 100
