"""Tables, a model and readers that the tests of run folders share."""

import io
import sqlite3
from collections import defaultdict
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import matchweight.comparison_library as cl
from matchweight import SettingsCreator, block_on, cli
from matchweight.datasets import people

PEOPLE = people(600, seed=3).records


def small_model(link_type="dedupe_only", **options):
    """Rows match if they agree on two of a, b and c."""
    comparisons = [
        cl.ExactMatch(name).configure(m_probabilities=[0.9, 0.1], u_probabilities=[u, 1 - u])
        for name, u in zip("abc", (0.011, 0.007, 0.005), strict=True)
    ]
    return SettingsCreator(link_type, comparisons, list(map(block_on, "abc")), 0.01, **options)


def rows(*lines, **columns):
    """Each line is an id and then a letter each for a, b and c. A dot is missing."""
    ids, letters = zip(*(line.split() for line in lines), strict=True)
    values = {n: [w[at].strip(".") or None for w in letters] for at, n in enumerate("abc")}
    texts = {name: pa.array(each, pa.string()) for name, each in values.items()}
    return pa.table({"unique_id": list(map(int, ids)), **texts, **columns})


def entity_of(run):
    """By id, or in a linked run by (source, id)."""
    table = run.clusters.as_pyarrow_table().to_pydict()
    keys = table["unique_id"]
    if "source_dataset" in table:
        keys = zip(table["source_dataset"], keys, strict=True)
    return dict(zip(keys, table["cluster_id"], strict=True))


def partition(run):
    members = defaultdict(list)
    for key, entity in entity_of(run).items():
        members[entity].append(key)
    return sorted(map(sorted, members.values()))


def weights(run):
    found = run.pairs.as_record_list()
    ends = ([(p.get(f"source_dataset_{s}"), p[f"unique_id_{s}"]) for s in "lr"] for p in found)
    return {frozenset(pair): p["match_weight"] for pair, p in zip(ends, found, strict=True)}


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def holding(folder, marker):
    """The files that hold the marker in any letter case, as they are or once decoded."""
    found = []
    for name, raw in files(folder).items():
        texts = [raw]
        if name.endswith(".parquet"):
            texts.append(str(pq.read_table(io.BytesIO(raw)).to_pydict()).encode())
        if name.endswith(".sqlite"):
            with closing(sqlite3.connect(folder / name)) as database:
                texts.append("".join(database.iterdump()).encode())
        if any(marker.lower().encode() in text.lower() for text in texts):
            found.append(name)
    return sorted(found)


def command(capsys, *arguments, status=0):
    """What the command printed."""
    with pytest.raises(SystemExit) as end:
        cli.run(list(map(str, arguments)))
    printed = "".join(capsys.readouterr())
    assert end.value.code == status, printed
    return printed


def having(table, **columns):
    for name, values in columns.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    return table
