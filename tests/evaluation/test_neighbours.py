"""`block` and `index` against a search of every pair."""

import math
import sys
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from linking import by_pair, population, table

from matchweight import LabeledPairs, MatchweightError, MatchweightWarning, block, index
from matchweight.metrics import blocking_metrics, pair_completeness_at_k

MODEL = "Xenova/all-MiniLM-L6-v2"
words = st.text("abc", min_size=1, max_size=4)
texts = st.lists(st.lists(words, min_size=1, max_size=3).map(" ".join), min_size=1, max_size=8)


def ranked(candidates):
    """Each right id's left ids, best first."""
    found = defaultdict(list)
    for row in candidates.as_record_list():
        found[row["unique_id_r"]].append(row["unique_id_l"])
        assert row["rank"] == len(found[row["unique_id_r"]])
    return found


def scores_by_definition(indexed, queries):
    def terms(text):
        trigrams = {f" {w} "[at : at + 3] for w in text.split() for at in range(len(w))}
        return trigrams | {(word,) for word in text.split()}

    def mass(some):
        return sum(math.log1p(len(indexed) / (counts[term] or 1)) ** 2 for term in some)

    counts = Counter(term for text in indexed for term in terms(text))
    return {
        (left, right): (shared / math.sqrt(mass(a) * mass(b)) + shared / min(mass(a), mass(b))) / 2
        for left, a in enumerate(map(terms, indexed))
        for right, b in enumerate(map(terms, queries))
        if (shared := mass(a & b))
    }


@given(texts, texts)
def test_ngram_scores_by_definition(left, right):
    found = block(table(name=left), table(name=right))
    scores = by_pair(found, "score")
    assert scores == pytest.approx(scores_by_definition(left, right), abs=1e-6)
    for query, ids in ranked(found).items():
        assert ids == sorted(ids, key=lambda each: (-scores[each, query], each))


@given(texts)
def test_one_table_has_no_pair_of_a_record_with_itself(names):
    records = table(name=names)
    expected = {(a, b): s for (a, b), s in scores_by_definition(names, names).items() if a != b}
    for found in (block(records), index(records).candidates(table(name=names))):
        assert by_pair(found, "score") == pytest.approx(expected, abs=1e-6)


def test_people_are_found_in_any_row_order():
    records, truth = population()
    found = block(records)
    assert max(map(len, ranked(found).values())) == 10
    quality = blocking_metrics(found, gold=LabeledPairs.from_column(truth, "entity"), ks=[1, 10])
    assert quality.pc_at(1) < 0.95 < quality.pc_at(10)
    assert block(records[::-1]).as_record_list() == found.as_record_list()


def test_an_index_serves_many_queries():
    records = population().records
    reused = index(records[:2000], columns=["first_name", "surname", "dob"])
    for query in (records[2000:2500], records[2500:], records[2000:2500]):
        once = block(records[:2000], query, top_k=3, columns=["first_name", "surname", "dob"])
        assert reused.candidates(query, top_k=3).as_record_list() == once.as_record_list() != []


def test_two_tables_may_share_ids_and_name_their_columns_differently():
    left = {"ref": ["1", "2"], "firm": ["Müller GmbH", "Acme Ltd"]}
    right = {"ref": ["1", "2"], "company": ["ACME limited", "MULLER gmbh"]}
    found = block(left, right, id="ref", top_k=1)
    gold = LabeledPairs.from_pairs([("2", "1"), ("1", "2")])
    assert pair_completeness_at_k(found, gold=gold, k=1) == 1


def test_empty_records_and_tables_have_no_candidates():
    with pytest.warns(MatchweightWarning, match="2 records are empty"):
        assert ranked(block(table(name=["ann", None, " ", "anna"]))) == {0: [3], 3: [0]}
    some, none = table(name=["ann"]), table(name=["ann"])[:0]
    assert [len(block(*each)) for each in ([some], [none], [some, none], [none, some])] == [0] * 4


def nearest_by_cosine(left, right, count):
    left, right = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (left, right))
    return np.argsort(-right @ left.T, axis=1)[:, :count]


def with_vectors(matrix):
    return table(v=pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1]))


def test_own_vectors_by_definition():
    left, right = np.random.default_rng(0).normal(size=(2, 60, 8))
    found = block(
        with_vectors(left),
        pd.DataFrame({"unique_id": range(60), "v": list(right)}),
        vectors="v",
        top_k=4,
    )
    assert list(ranked(found).values()) == nearest_by_cosine(left, right, 4).tolist()
    alone = block(with_vectors(left), vectors="v", top_k=4)
    assert list(ranked(alone).values()) == nearest_by_cosine(left, left, 5)[:, 1:].tolist()


def test_many_vectors_go_in_a_graph_that_finds_nearly_all(monkeypatch):
    monkeypatch.setattr("matchweight.neighbours.vectors.EXACT_ROWS", 100)
    left, right = np.split(np.random.default_rng(0).normal(size=(2100, 16)), [2000])
    found = ranked(block(with_vectors(left), with_vectors(right), vectors="v"))
    best = nearest_by_cosine(left, right, 10)
    assert np.mean([np.isin(ids, found[query]) for query, ids in enumerate(best)]) > 0.98


def test_a_function_embeds_each_distinct_text_once():
    seen = []

    def letters(texts):
        seen.extend(texts)
        return [[text.count(letter) for letter in "abc"] for text in texts]

    found = block(table(name=["aab", "cc", "aab", "bcc"]), model=letters, top_k=1)
    assert ranked(found) == {0: [2], 1: [3], 2: [0], 3: [1]}
    assert seen == ["aab", "cc", "bcc"]


@pytest.mark.external
def test_a_sentence_model_finds_what_shares_no_letters():
    from huggingface_hub import snapshot_download

    left = table(job=["physician", "lawyer", "a person who cooks the food in a restaurant"])
    right = table(job=["chef", "doctor", "attorney"])
    found = block(left, right, model=MODEL, top_k=1)
    assert ranked(found) == {0: [2], 1: [0], 2: [1]}
    # Without the long text there is no padding, which must not change a vector.
    folder = snapshot_download(MODEL, allow_patterns=["tokenizer.json", "onnx/model.onnx"])
    short = by_pair(block(left[:2], right[1:], model=folder, top_k=1), "score")
    assert short == pytest.approx({pair: by_pair(found, "score")[pair] for pair in short}, abs=1e-4)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(MatchweightError, match=r"\.\[embeddings\]"):
        block(table(v=[[1.0]]), vectors="v")


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([table(name=["a"])], {"top_k": 0}, "at least 1"),
        ([table(name=["a"])], {"columns": ["nane"]}, "Did you mean 'name'"),
        ([{"unique_id": [1, 2]}], {}, "no column to compare"),
        ([{"id": [7, 7], "name": ["a", "b"]}], {}, "7"),
        ([table(name=["a"])], {"vectors": np.ones((1, 2))}, "name of a column"),
        ([table(v=["a"])], {"vectors": "v"}, "lists of numbers"),
        ([table(v=[[1], [1, 2]])], {"vectors": "v"}, "one length"),
        ([table(v=[[1.0, None]])], {"vectors": "v"}, "missing or infinite"),
        ([table(v=[[1]]), table(v=[[1, 2]])], {"vectors": "v"}, "but the others 2"),
        ([table(v=[[1]])], {"vectors": "v", "model": len}, "no model"),
        ([table(name=["a", "b"])], {"model": lambda _: [[1]]}, "a vector for each text"),
    ],
)
def test_bad_input_is_named(tables, options, message):
    with pytest.raises(MatchweightError, match=message):
        block(*tables, **options)
