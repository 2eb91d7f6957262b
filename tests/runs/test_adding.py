"""Adding and updating records, lasting ids, merged records and drift."""

import pyarrow as pa
import pytest
from linking import by_pair, ignore_notices
from running import PEOPLE, command, entity_of, files, partition, rows, small_model, weights

import matchweight
from matchweight import DuckDBAPI, Linker, MatchweightError, MatchweightWarning, Run, write_table
from matchweight.datasets import people

pytestmark = ignore_notices


def started(*lines, **columns):
    return matchweight.dedupe(rows(*lines, **columns), model=small_model())


def changes(run):
    return [tuple(each.values())[1:] for each in run.id_changes.as_record_list()]


@pytest.fixture(scope="module")
def keyed_model(first_run, tmp_path_factory):
    """The automatic model with only its keys, under which adding is exact."""
    linker, path = Run.open(first_run).linker, tmp_path_factory.mktemp("model") / "model.json"
    rules = linker.settings.blocking_rules_to_generate_predictions
    rules[:] = [rule for rule in rules if "neighbours" not in str(rule)]
    linker.misc.save_model_to_json(path)
    return path


def test_adding_gives_what_one_batch_does(keyed_model, tmp_path):
    matchweight.dedupe(PEOPLE[:400], model=keyed_model).save(tmp_path / "run")
    for start, stop in (400, 401), (401, 430), (430, 600):
        Run.open(tmp_path / "run").add(PEOPLE[start:stop])
    run, batch = Run.open(tmp_path / "run"), matchweight.dedupe(PEOPLE, model=keyed_model)
    assert partition(run) == partition(batch)
    assert weights(run) == pytest.approx(weights(batch))
    ours, theirs = (
        each.clusters.as_pyarrow_table().drop_columns("cluster_id") for each in (run, batch)
    )
    assert ours.equals(theirs)


def test_adding_to_a_link_gives_what_one_batch_does(keyed_model):
    def linked(a, b):
        named = (DuckDBAPI().register(t, dataset_display_name=n) for t, n in ((a, "a"), (b, "b")))
        return matchweight.link(*named, model=keyed_model, one_to_one=True)

    run = linked(PEOPLE[:250], PEOPLE[300:550])
    with pytest.raises(MatchweightError, match="--source"):
        run.add(PEOPLE[250:300])
    run.add(PEOPLE[250:300], source="a")
    run.add(PEOPLE[550:], source="B")
    batch = linked(PEOPLE[:300], PEOPLE[300:])
    assert partition(run) == partition(batch)
    assert run.clusters.as_pyarrow_table()["unique_id"].to_pylist() == list(range(1, 601))
    assert len(run.links) == len(batch.links) > 50


def test_an_automatic_link_with_generated_ids_takes_every_change(tmp_path):
    plain = PEOPLE.drop_columns(["unique_id", "phones"])
    theirs = plain.rename_columns({"surname": "family"})
    first = plain[:150].append_column("note", [["x"] * 150])
    matchweight.link(first, theirs[150:300], mapping={"family": "surname"}).save(tmp_path / "run")
    run = Run.open(tmp_path / "run")
    assert run.add(theirs[150:300], source="table_1").unchanged == 150
    assert run.add(theirs[300:400], source="table_1").added == 100
    keys = [":".join(key) for key in entity_of(run)]
    run.decide(keys[0], keys[-1], "match")
    run.remove(keys[1])
    run.update(retrain=True)
    assert run.add(theirs[300:400], source="table_1").unchanged == 100
    entities = list(entity_of(run).values())
    assert (len(entities), entities[0]) == (399, entities[-1])
    assert run.search(theirs.to_pylist()[399])[0].cluster_id == entities[-1]


def test_neighbours_find_new_rows_their_matches(folder):
    run = Run.open(folder)
    assert "neighbours" in str(run.model.rules[-1])
    run.add(PEOPLE[400:])
    ours, theirs = (
        {*map(tuple, partition(r))}
        for r in (run, matchweight.dedupe(PEOPLE, model=folder / "model.json"))
    )
    assert len(ours & theirs) > 0.98 * len(theirs)


def test_a_smaller_id_does_not_rename_an_entity():
    run = started("5 aaa", "6 aaa", "7 bbb")
    run.add(rows("1 aaa", "2 zzz"))
    assert entity_of(run) == {5: 1, 6: 1, 7: 2, 1: 1, 2: 3}
    assert not changes(run)


def test_the_larger_entity_survives_a_merge_and_the_older_a_tie():
    run = started("1 aaa", "2 bbb", "3 bbb", "4 ccc", "5 ddd")
    change = run.add(rows("1 bbb", "5 ccc"), if_unlike="update")
    assert (change.updated, change.added, change.merges) == (2, 0, 2)
    assert entity_of(run) == {1: 2, 2: 2, 3: 2, 4: 3, 5: 3}
    run.add(rows("4 bbb", "5 bbb"), if_unlike="update")
    assert [run.current_id(each) for each in (1, 2, 3, "4")] == [2, 2, 2, 2]
    with pytest.raises(MatchweightError, match="never had"):
        run.current_id(5)


def test_the_larger_part_of_a_split_keeps_the_id_and_no_id_comes_back():
    run = started("1 aaa", "2 aaa", "3 aaa", "4 ccc")
    run.add(rows("1 zzz"), if_unlike="update")
    assert entity_of(run) == {1: 3, 2: 1, 3: 1, 4: 2}
    run.remove(1)
    run.add(rows("1 zzz"), restore=True)
    assert entity_of(run)[1] == 4
    assert changes(run) == [("split", 1, 3), ("removed", 3, None)]
    assert run.current_id(3) is None


def test_ids_last_through_retraining(folder):
    run = Run.open(folder)
    run.add(PEOPLE[400:])
    before, model = entity_of(run), run.model.to_dict()
    untouched = {*map(tuple, partition(run))}
    run.update(retrain=True)
    after = entity_of(Run.open(folder))
    untouched &= {*map(tuple, partition(run))}
    assert run.model.to_dict() != model
    assert len(untouched) > 250
    assert all(before[group[0]] == after[group[0]] for group in untouched)


@pytest.mark.parametrize("ids", ["own", "generated"])
def test_adding_a_file_twice_changes_nothing(tmp_path, capsys, ids):
    table = rows("1 aaa", "2 bbb", "3 aaa", "4 ccc", "5 ccc")
    table = table if ids == "own" else table.drop_columns("unique_id")
    noted = table[4:].append_column("note", [["x"]])
    paths = [tmp_path / f"{name}.csv" for name in ("first", "second", "third")]
    for part, path in zip((table[:2], table[2:4], noted), paths, strict=True):
        write_table(part, path)
    matchweight.dedupe(paths[0], model=small_model()).save(out := tmp_path / "run")
    assert "2 added" in command(capsys, "add", out, paths[1])
    assert "1 added" in command(capsys, "add", out, paths[2])
    before = files(out)
    for path in paths:
        assert "Nothing is new" in command(capsys, "add", out, path)
    assert files(out) == before
    a, b, c, d, e = entity_of(Run.open(out)).values()
    assert a == c and d == e and len({a, b, d}) == 3


def test_a_generated_id_never_updates():
    run = matchweight.dedupe(rows("1 aaa").drop_columns("unique_id"), model=small_model())
    edited = run.clusters.as_pyarrow_table().select(["unique_id", "a", "b", "c"])
    with pytest.raises(MatchweightError, match="were generated"):
        run.add(edited)
    run = started("1 aaa")
    with pytest.warns(MatchweightWarning, match="generated ids"):
        run.add(rows("1 aab").drop_columns("unique_id"))
    assert list(entity_of(run).values()) == [1, 1]


def test_new_rows_may_be_spelt_another_way():
    run = started("1 aaa", "2 bbb", note=["kept", "also"])
    text = {"C": ["a", "b"], "UNIQUE_ID": ["1.0", " 3"], "first": ["a", "b"], "b": ["z", "b"]}
    change = run.add(pa.table(text), mapping={"first": "a"})
    assert (change.updated, change.added) == (1, 1)
    assert entity_of(run) == {1: 1, 2: 2, 3: 2}
    assert run.clusters.as_pyarrow_table()["note"].to_pylist() == ["kept", "also", None]
    assert run.add(rows("0 qqq").set_column(0, "unique_id", [["A01"]])).added == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PEOPLE[400:].drop_columns("surname"), "no column 'surname'"),
        (PEOPLE[400:].take([0, 0]), "repeats"),
        (PEOPLE[400:].set_column(3, "dob", [[f"{n} days" for n in range(200)]]), "not dates"),
        (PEOPLE[400:].append_column("dob_clean", PEOPLE["dob"][400:]), "Rename"),
    ],
)
def test_rows_that_do_not_fit_change_nothing(folder, table, message):
    before = files(folder)
    with pytest.raises(MatchweightError, match=message):
        Run.open(folder).add(table)
    assert files(folder) == before


def test_one_row_with_a_mistyped_date_is_added(folder):
    assert Run.open(folder).add([PEOPLE.to_pylist()[400] | {"dob": "1980-13-45"}]).added == 1


def test_a_run_can_gain_a_source_and_lose_every_row(tmp_path):
    started("1 aaa").save(tmp_path / "run")
    run = Run.open(tmp_path / "run")
    assert run.add(rows("1 aaa")[:0]).added == 0
    run.add(rows("1 aaa", "2 bbb"), source="later")
    assert entity_of(run) == {("table_0", 1): 1, ("later", 1): 1, ("later", 2): 2}
    with pytest.raises(MatchweightError, match="more than one table"):
        run.remove(1)
    run.remove("table_0:1")
    run.remove(1, 2)
    run = Run.open(tmp_path / "run")
    run.add(rows("9 ccc"), source="table_0")
    assert entity_of(run) == {("table_0", 9): 3}


def test_copies_stay_together_when_their_first_goes():
    table = rows(*(f"{n} aaa" for n in range(8)))
    run = matchweight.dedupe(table, model=small_model(max_identical_rows=2))
    run.remove(0)
    run.add(rows("1 zzz", "20 aaa"), if_unlike="update")
    assert partition(run) == [[1], [2, 3, 4, 5, 6, 7, 20]]


def test_drift_is_named_only_when_there_is_some():
    table = people(4000, seed=5).records.drop_columns(["phones", "address"])
    run = matchweight.dedupe(table[:3000])
    assert not run.add(table[3000:3300]).drift
    odd = table[3300:3600].set_column(3, "dob", pa.nulls(300, pa.string()))
    odd = odd.set_column(4, "gender", pa.array(["1", "2"] * 150))
    found = run.add(odd)
    assert [line.split(" in ")[0] for line in found.drift] == [
        "dob is missing or unreadable",
        "gender is an unfamiliar value",
    ]
    assert "--retrain" in str(found)
    assert "trained on 1." in started("1 aaa").add(rows("2 bbb", "3 ccc", "4 ddd")).drift[0]


def test_each_rule_for_merged_records():
    engine = DuckDBAPI()
    crm = rows("1 aaa", "2 aaa", name=["Bo", "Robert B"], seen=["2024-05-01", "2021-01-01"])
    web = rows("1 aaa", "2 aaa", "3 aaa", name=["Bob", "Bob", " "], seen=["2020-01-01", None, None])
    tables = (engine.register(t, dataset_display_name=n) for t, n in ((crm, "crm"), (web, "web")))
    run = matchweight.link(*tables, model=small_model())

    def kept(rule=None):
        run.update(keep={"NAME": rule} if rule else None)
        (entity,) = run.entities.as_record_list()
        return entity["name"], entity["name_from"]

    assert kept() == ("Bob", "web-__-2")
    assert kept("longest") == kept("source:crm,web") == ("Robert B", "crm-__-2")
    assert kept("latest:seen") == ("Bo", "crm-__-1")
    assert kept("latest") == ("Bob", "web-__-2")
    run.add(rows("0 aaa", name=["Rob"]), source="crm")
    assert kept() == ("Rob", "crm-__-0")
    for rule, message in (
        ("newest", "not a known rule"),
        ("source:x", "table"),
        ("latest:a", "neither"),
    ):
        with pytest.raises(MatchweightError, match=message):
            kept(rule)


def test_merged_values_are_commonest_once_cleaned_and_never_a_placeholder(folder):
    run, first = Run.open(folder), PEOPLE.to_pylist()[0] | {"email": "only.one@example.org"}
    cities = ["Zedtown", "ZEDTOWN ", "zedtown", "Other", "Other", "N/A", "N/A", "N/A", "N/A"]
    own = {"first_name": "xavi", "surname": "quux", "dob": "1901-02-03", "address": "1 x road"}
    run.add([first | own | {"unique_id": 9000 + n, "city": c} for n, c in enumerate(cities)])
    entities = {each["cluster_id"]: each for each in run.entities.as_record_list()}
    ours = entities[entity_of(run)[9000]]
    assert (ours["records"], ours["city"], ours["city_from"]) == (9, "zedtown", 9002)
    given = {each["unique_id"]: each for each in run.clusters.as_record_list()}
    for number, entity in entities.items():
        if origin := given.get(entity["surname_from"]):
            assert (origin["surname"], origin["cluster_id"]) == (entity["surname"], number)


def test_predict_between_and_within_make_up_predict(keyed_model):
    old = Linker(PEOPLE[:400], keyed_model).inference
    parts = [
        old.predict(0.01),
        old.predict_between(PEOPLE[:400], PEOPLE[400:], threshold_match_probability=0.01),
        old.predict_within(PEOPLE[400:], threshold_match_probability=0.01),
    ]
    whole = Linker(PEOPLE, keyed_model).inference.predict(0.01)
    assert all(set(part.columns) == set(whole.columns) and len(part) for part in parts)
    assert sum(map(len, parts)) == len(whole)
    assert {k: v for part in parts for k, v in by_pair(part).items()} == pytest.approx(
        by_pair(whole)
    )


def test_predict_between_keeps_to_the_link_type():
    def named(name, *lines):
        return DuckDBAPI().register(rows(*lines), dataset_display_name=name)

    old = [named("x", "1 aaa"), named("y", "1 aaa")]
    inference = Linker(old, small_model("link_only")).inference
    (pair,) = inference.predict_between(old, named("x", "2 aaa")).as_record_list()
    assert (pair["source_dataset_l"], pair["unique_id_l"], pair["unique_id_r"]) == ("y", 1, 2)
    assert (
        len(inference.predict_between(old, named("x", "2 aaa"), link_type="link_and_dedupe")) == 2
    )
