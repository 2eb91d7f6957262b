import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from linking import groups, population, table

import matchweight
from matchweight import Linker, MatchweightError, MatchweightWarning, SettingsCreator, block_on
from matchweight import comparison_library as cl
from matchweight.datasets import people

ADDRESS = ["address", "city", "postcode"]


@pytest.fixture(scope="module")
def run():
    return matchweight.dedupe(population().records)


def entity_of(ids, truth=None):
    return (truth or population().truth)["entity"].to_numpy()[np.asarray(ids) - 1]


def f1(clusters, truth=None):
    def pairs(*labels):
        sizes = np.unique(labels, axis=1, return_counts=True)[1]
        return (sizes * (sizes - 1) // 2).sum()

    rows = clusters.as_pyarrow_table()
    found = np.unique(rows["cluster_id"], return_inverse=True)[1]
    true = entity_of(rows["unique_id"], truth)
    return 2 * pairs(found, true) / (pairs(found) + pairs(true))


def nth_records(records, truth, place):
    """Each entity's first record, or its second, if it has one."""
    entity = truth["entity"].to_numpy()
    order = np.argsort(entity, kind="stable")
    places = np.arange(len(order)) - np.searchsorted(entity[order], entity[order])
    return records.take(np.sort(order[places == place]))


def test_people_are_found_and_every_row_comes_out_as_it_went_in(run):
    assert f1(run.clusters) > 0.975
    records = population().records
    kept = run.clusters.as_pyarrow_table().select(records.column_names)
    assert kept.to_pylist() == records.to_pylist()
    assert run.rationale.fit.trusted


def test_households_are_noticed_and_those_who_moved_are_still_linked(run):
    assert any({"surname", "address"} <= set(each.shared) for each in run.rationale.fit.related)
    pairs = run.pairs.as_pyarrow_table()
    same = entity_of(pairs["unique_id_l"]) == entity_of(pairs["unique_id_r"])
    moved = same & (pairs["gamma_postcode"].to_numpy() == 0)
    assert moved.sum() > 100
    assert (pairs["link_probability"].to_numpy()[moved] > 0.5).mean() > 0.9


def test_row_order_and_headers_do_not_matter(run):
    records = population().records
    shuffled = records.take(np.random.default_rng(0).permutation(len(records)))
    assert groups(matchweight.dedupe(shuffled).clusters) == groups(run.clusters)
    names = ["unique_id", *(f"c{at}" for at in range(1, records.num_columns))]
    renamed = matchweight.dedupe(records.rename_columns(names))
    assert f1(renamed.clusters) == pytest.approx(f1(run.clusters), abs=0.01)


def test_row_numbers_tags_and_repeated_columns_are_left_out(run):
    records = population().records
    full = pc.binary_join_element_wise(
        records["first_name"], records["surname"], " ", null_handling="replace"
    )
    extra = {"line": np.arange(len(records)) + 7, "tag": ["crm"] * len(records), "name": full}
    wider = matchweight.dedupe(pa.table({**records.to_pydict(), **extra}))
    assert set(wider.rationale.left_out) == set(extra)
    assert groups(wider.clusters) == groups(run.clusters)


def test_the_saved_model_gives_the_same_entities_and_holds_no_values(run, tmp_path):
    run.linker.misc.save_model_to_json(tmp_path / "model.json")
    again = matchweight.dedupe(population().records, model=tmp_path / "model.json")
    assert groups(again.clusters) == groups(run.clusters)
    text = json.dumps(json.loads((tmp_path / "model.json").read_text()))
    emails = population().records["email"].drop_null().to_pylist()
    assert not any(email in text for email in emails)


def test_choices_can_be_overridden_one_at_a_time(run):
    records = population().records
    chosen = matchweight.dedupe(records, ignore=ADDRESS, pair_budget=20_000, threshold=0.99)
    assert not {each.name for each in chosen.model.comparisons} & set(ADDRESS)
    assert sum(rule.pairs for rule in chosen.rationale.blocking) <= 20_000
    assert len(groups(chosen.clusters)) > len(groups(run.clusters))
    with pytest.raises(MatchweightError, match="surname"):
        matchweight.dedupe(records, ignore=["surnme"])


def test_relatives_are_not_taken_for_duplicates_where_there_are_none():
    singles = nth_records(*people(8000, seed=2), 0)
    run = matchweight.dedupe(singles)
    assert len(groups(run.clusters)) > 0.99 * len(singles)
    assert "typical errors" in " ".join(run.summary.split())


def test_link_judges_which_tables_hold_duplicates_and_maps_columns():
    records, truth = population()
    first, second, third = (nth_records(records, truth, place) for place in range(3))
    renamed = second.rename_columns({"surname": "family name"})
    run = matchweight.link(first, renamed)
    assert run.model.duplicate_free_datasets == "all"
    assert run.model.column_mapping == {"family name": "surname"}
    assert f1(run.clusters) > 0.98
    links = run.links.as_pyarrow_table()
    assert len(set(links["unique_id_l"].to_pylist())) == len(links) > 0.9 * len(second)
    many = matchweight.link(first, pa.concat_tables([second, third]))
    assert many.model.duplicate_free_datasets == ["table_0"]
    assert f1(many.clusters) > 0.97


def test_one_column_of_text():
    records = population().records
    parts = [records[name] for name in ("first_name", "surname", "dob", "email")]
    text = pc.binary_join_element_wise(*parts, " ", null_handling="replace")
    run = matchweight.dedupe(pa.table({"unique_id": records["unique_id"], "text": text}))
    assert f1(run.clusters) > 0.7
    assert not run.rationale.fit.trusted


def test_several_values_in_one_cell_are_compared_as_a_list(run):
    records = population().records
    joined = pc.binary_join(records["phones"], "; ")
    again = matchweight.dedupe(records.drop_columns("phones").append_column("phones", joined))
    assert {each.name: each.description for each in again.model.comparisons}["phones"] == "list"
    assert f1(again.clusters) == pytest.approx(f1(run.clusters), abs=0.005)


def test_a_few_rows_use_default_weights():
    rows = table(
        name=["Anna Berg", "Ana Berg", "Tom Okafor", "Li Wei"],
        born=["1980-02-01", "1980-02-01", "1975-11-30", "1991-06-17"],
        email=["ab@example.org", "ab@example.org", "tom@example.com", None],
    )
    run = matchweight.dedupe(rows)
    assert groups(run.clusters) == [[0, 1], [2], [3]]
    assert "defaults" in run.summary


@pytest.mark.parametrize("rows", [0, 1])
def test_no_pairs_at_all(rows):
    run = matchweight.dedupe(population().records[:rows])
    assert len(run.clusters) == rows
    assert "No duplicates" in run.summary


def test_thousands_of_identical_rows_are_one_entity_at_linear_cost():
    records = population().records.drop_columns("unique_id")
    run = matchweight.dedupe(pa.concat_tables([records.take([0] * 5000), records[1:1000]]))
    assert len(run.clusters.as_pyarrow_table()["cluster_id"][:5000].unique()) == 1
    assert len(run.pairs) < 20_000


def test_entities_of_hundreds_of_records_stay_whole():
    records, truth = people(1500, seed=3)
    rows = np.append(np.arange(1500), np.repeat(np.arange(4), 300))
    random = np.random.default_rng(0)
    columns = {
        name: records[name].take(pa.array(rows, mask=random.random(len(rows)) < 0.1))
        for name in records.column_names[1:]
    }
    ids = np.arange(1, len(rows) + 1)
    run = matchweight.dedupe(pa.table({"unique_id": ids, **columns}))
    assert f1(run.clusters, truth.take(rows)) > 0.98


def hand_written(records):
    names = ["first_name", "surname", "dob", "email", *ADDRESS]
    comparisons = [cl.DamerauLevenshteinAtThresholds(name, 1) for name in names]
    rules = [block_on(name) for name in ("surname", "dob", "postcode", "email")]
    return Linker(records, SettingsCreator("dedupe_only", comparisons, rules))


def test_a_hand_written_model_trains_jointly_and_clusters_into_entities():
    linker = hand_written(population().records)
    fit = linker.training.train()
    sizes = np.bincount(population().truth["entity"])
    assert fit.matches == pytest.approx((sizes * (sizes - 1) // 2).sum(), rel=0.2)
    pairs = linker.inference.predict(threshold_match_weight=-7)
    assert f1(linker.clustering.cluster_entities(pairs)) > 0.9


def test_the_joint_fit_says_when_it_found_only_relatives():
    linker = hand_written(nth_records(*people(8000, seed=2), 0))
    with pytest.warns(MatchweightWarning, match="typical errors"):
        assert not linker.training.train().trusted


def test_entity_clustering_does_not_chain_through_a_contradiction():
    rows = table(
        name=["ann", "ann", "ann", "ann", "ann"], born=["1950", "1950", None, "1990", "1990"]
    )
    comparisons = [
        cl.ExactMatch("name").configure(m_probabilities=[0.9, 0.1], u_probabilities=[0.1, 0.9]),
        cl.ExactMatch("born").configure(m_probabilities=[1, 1e-4], u_probabilities=[0.01, 0.99]),
    ]
    settings = SettingsCreator("dedupe_only", comparisons, probability_two_random_records_match=0.5)
    linker = Linker(rows, settings)
    pairs = linker.inference.predict()
    chained = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, 0.5)
    assert len(groups(chained)) == 1
    found = groups(linker.clustering.cluster_entities(pairs))
    assert found in ([[0, 1, 2], [3, 4]], [[0, 1], [2, 3, 4]])
