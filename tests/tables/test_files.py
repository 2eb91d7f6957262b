import csv
import gzip
import io
import json
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import matchweight as mw
from matchweight.clean import propose

HEADER = ["id", "forename", "surname", "city", "born", "amount"]
FRENCH = [
    ["007", "Hélène", "Lefèvre", "Orléans", "1984-03-25", "1234.5"],
    ["008", "François", "Müller", "Besançon", "1979-11-02", "12.25"],
    ["009", "Zoé", "Noël, fils", "Nîmes", "1990-01-17", "7"],
    ["12345678901234567890", "André", "Côté", "", "2001-07-30", "-3.5"],
]
LATIN = [
    ["007", "Đorđe", "Đorđević", "Niš", "1984-03-25", "1234.5"],
    ["008", "Miloš", "Pavlović", "Čačak", "1979-11-02", "12.25"],
    ["009", "Ljubica", "Žarković", "Šabac", "1990-01-17", "7"],
]
CYRILLIC = [
    ["007", "Ђорђе", "Ђорђевић", "Ниш", "1984-03-25", "1234.5"],
    ["008", "Милош", "Павловић", "Чачак", "1979-11-02", "12.25"],
    ["009", "Љубица", "Жарковић", "Шабац", "1990-01-17", "7"],
]


def as_csv(rows, separator=",", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue().encode(encoding)


def as_workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(records(rows)), data := io.BytesIO())
    return data.getvalue()


def records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


@pytest.fixture
def read(tmp_path):
    def read(data, name="people.csv", **options):
        (tmp_path / name).write_bytes(data)
        return mw.read_table(tmp_path / name, mw.ReadOptions(**options))

    return read


def cleaned(table):
    recipe = propose(mw.profile(table))
    return recipe.apply(table).table.drop_columns(table.column_names).to_pydict().values()


WAYS = {
    "tabs.tsv": as_csv([HEADER, *FRENCH], "\t"),
    "packed.csv.gz": gzip.compress(as_csv([HEADER, *FRENCH])),
    "continental.csv": as_csv([HEADER, *([*r[:5], r[5].replace(".", ",")] for r in FRENCH)], ";"),
    "windows.csv": as_csv([HEADER, *FRENCH], encoding="cp1252"),
    "marked.csv": as_csv([HEADER, *FRENCH], encoding="utf-8-sig"),
    "unicode.txt": as_csv([HEADER, *FRENCH], "\t", "utf-16"),
    "unmarked.txt": as_csv([HEADER, *FRENCH], "\t", "utf-16-le"),
    "titled.csv": as_csv([["Members, 2024"], ["Exported", "today"], [], HEADER, *FRENCH]),
    "padded-title.csv": as_csv([["Members", *[""] * 5], HEADER, *FRENCH]),
    "gaps.csv": as_csv([HEADER, [], *FRENCH[:2], [""] * 6, [" "], *FRENCH[2:], []]),
    "units.csv": as_csv([HEADER, ["-", "", "", "", "YYYY-MM-DD", "(€)"], *FRENCH]),
    "total.csv": as_csv([HEADER, *FRENCH, [], ["Total:", "", "", "", "", "1,250.25"]]),
    "trailing.csv": as_csv([HEADER, *([*row, ""] for row in FRENCH)]),
    "shouting.csv": as_csv([[f" {name.upper()} " for name in HEADER], *FRENCH]),
    "lines.jsonl": "\n".join(map(json.dumps, records(FRENCH))).encode(),
    "array.json": json.dumps(records(FRENCH), indent=2).encode(),
    "columns.parquet": as_parquet(FRENCH),
    "typed.xlsx": as_workbook(
        people=[
            ["Members"],
            [],
            HEADER,
            *([*row[:4], date.fromisoformat(row[4]), float(row[5])] for row in FRENCH),
        ]
    ),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_a_table_cleans_the_same(read, name):
    expected = list(cleaned(read(as_csv([HEADER, *FRENCH]))[0]))
    assert ["helene", "francois", "zoe", "andre"] in expected
    assert [1234.5, 12.25, 7, -3.5] in expected
    assert ["007", "008", "009", "12345678901234567890"] in expected
    assert list(cleaned(read(WAYS[name], name)[0])) == expected


@pytest.mark.parametrize(("rows", "encoding"), [(LATIN, "cp1250"), (CYRILLIC, "cp1251")])
def test_serbian_code_pages_clean_the_same(read, rows, encoding):
    table, reading = read(as_csv([HEADER, *rows], ";", encoding))
    assert table.to_pylist() == records(rows)
    assert list(cleaned(table)) == list(cleaned(read(as_csv([HEADER, *LATIN]))[0]))
    assert "--encoding" in str(reading)


@pytest.mark.parametrize(
    "value",
    [
        "é",
        "1\xa02",
        "😀",
        "+AGE-",
        "~{<:Ky~}",
        "\x1b$B$3$s\x1b(B",
        "\x01\x02",
        "<meta charset=gbk>é",
    ],
)
@pytest.mark.parametrize("rows_before", [0, 100_000])
def test_utf_8_is_never_taken_for_anything_else(read, value, rows_before):
    table, reading = read(b"id,name\n" + b"1,Ann\n" * rows_before + f"2,{value}\n".encode())
    assert table["name"][-1].as_py() == value
    assert "--encoding" not in str(reading)


def test_a_code_page_that_shows_only_at_the_end_is_read_with_a_doubt(read):
    table, reading = read(b"id,name\n" + b"1,Ann\n" * 100_000 + "2,Hélène\n".encode("cp1252"))
    assert table["name"][-1].as_py() == "Hélène"
    assert "looks like cp1252" in str(reading)


def test_the_summary_says_what_was_skipped(read):
    assert "4 empty rows skipped" in str(read(WAYS["gaps.csv"])[1])
    assert "header in row 4" in str(read(WAYS["titled.csv"])[1])
    assert "units under the header: YYYY-MM-DD, (€)" in str(read(WAYS["units.csv"])[1])
    assert "Skipped its last row" in str(read(WAYS["total.csv"])[1])
    assert "Skipped its last row" in str(read(b"a;n\nx;1.000,5\ny;2\nSUM;1.002,5\n")[1])
    assert "looks like a total" in str(read(b"name,city,n\nAnn,York,2\nTotal,,2\n")[1])


@pytest.mark.parametrize(
    "data",
    [
        b"firm,city,sites\nEsso,,1\nShell,,2\nTotal,Paris,3\n",
        b"firm,city,sites\nEsso,,1\nShell,,2\nTotal,,4\n",
        b"name,sex,age\n,M,\nAnn,F,30\nBo,M,4\n",
        b"name,age\n(unknown),\nAnn,30\nBo,4\n",
        b"name,size\nAnn,M\nBo,12\nCy,14\n",
    ],
)
def test_a_record_that_resembles_units_or_a_total_is_kept(read, data):
    assert len(read(data)[0]) == 3


def test_a_misspelt_path_is_answered_with_the_closest(read, tmp_path):
    read(b"a\n1\n", "customers.csv")
    with pytest.raises(mw.MatchweightError, match=r"Did you mean .*customers\.csv"):
        mw.read_table(tmp_path / "customer.csv")


@pytest.mark.parametrize(
    "given", [["ann", "anna"], [(1, "ann")], [{"a": 1}, None], [{1: "a"}], {"name": 1}, 7]
)
def test_what_is_no_table_is_refused_in_words(given):
    with pytest.raises(mw.MatchweightError, match="table"):
        mw.profile(given)


def test_a_path_is_a_table_anywhere_and_its_doubts_are_warnings(tmp_path):
    (tmp_path / "a.csv").write_bytes(WAYS["titled.csv"])
    with pytest.warns(mw.MatchweightWarning, match="2 rows above the header"):
        assert mw.profile(tmp_path / "a.csv").rows == 4


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (b"name\nAnn\nSmith, Jo\nBo\nCy\n", {}, {"name": ["Ann", "Smith, Jo", "Bo", "Cy"]}),
        (b",name\n0,Ann\n", {}, {"column_1": ["0"], "name": ["Ann"]}),
        (b"a,a,a_2\n1,2,3\n", {}, {"a": ["1"], "a_3": ["2"], "a_2": ["3"]}),
        (b"a,b\n", {}, {"a": [], "b": []}),
        (b"a,b\rF,NA\r", {}, {"a": ["F"], "b": ["NA"]}),
        (b"sep=;\na;b\n1,5;2,5\n", {}, {"a": ["1,5"], "b": ["2,5"]}),
        (b"1,2\n", {"header_row": 0}, {"column_1": ["1"], "column_2": ["2"]}),
        (b"x,y\na,b\n1,2\n", {"header_row": 2}, {"a": ["1"], "b": ["2"]}),
        (b"a:b\n1:2\n", {"separator": ":"}, {"a": ["1"], "b": ["2"]}),
        (b"a\n\xe8\n", {"encoding": "cp1250"}, {"a": ["č"]}),
        (b'a\tb\n"Bo" Li\t1\n', {"quotes": False}, {"a": ['"Bo" Li'], "b": ["1"]}),
    ],
)
def test_layouts_and_options(read, data, options, expected):
    assert read(data, **options)[0].to_pydict() == expected


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b'a,b\n"1\n1",2\n3,4,5\n6,7\n8,9\n', "Line 4 has 3 fields where 2"),
        ("a.csv", b"a,b,c\n1,2,3\n4,5", "Line 3 has 2 fields where 3"),
        ("a.csv", b"a,b\n1,2\n3", "Line 3 has 1 field where 2"),
        ("a.csv", b"a,b\n1,2,3\n4,5,6\n", "Line 2 has 3 fields where 2"),
        ("a.csv", b"a,b\n1,2,3,4,5\n6,7\n8,9\n", "Line 2 has 5 fields where 2"),
        ("a.csv", b'a,b\n1,"x\n2,y\n3,z\n', "Line 2 opens a quote"),
        ("a.csv", b"", "empty"),
        ("a.csv", b"a,\0b\n1,2\n", "not text"),
        ("a.csv", "a\nZoé\nZoé".encode()[:-1], "Line 3 is not valid utf-8"),
        ("a.csv", b"a," * 6000 + b"a\n", "limit is 5,000"),
        ("a.csv", as_parquet(FRENCH), "If it is text, set --encoding"),
        ("a.csv.gz", WAYS["packed.csv.gz"][:-20], "cut short"),
        ("a.jsonl", b'{"a": 1}\n\n{"a": ', "Line 3"),
        ("a.json", b'[{"a": 1}, {"a"', "cut short"),
        ("a.xlsx", WAYS["typed.xlsx"][:500], "damaged"),
        ("a.parquet", as_parquet(FRENCH)[:-9], "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_the_cause(read, name, data, message):
    with pytest.raises(mw.MatchweightError, match=message):
        read(data, name)


def test_json_values_become_text(read):
    data = b'{"id": 12345678901234567890123, "a/b": ["x", 1], "on": "2020-01-01"}\n{"id": "01"}'
    assert read(data, "a.jsonl")[0].to_pydict() == {
        "id": ["12345678901234567890123", "01"],
        "a/b": [["x", "1"], None],
        "on": ["2020-01-01", None],
    }


def test_sheets(read):
    data = as_workbook(notes=[["note"], ["hello"]], people=[HEADER, *FRENCH])
    table, reading = read(data, "a.xlsx")
    assert table.num_rows == 4
    assert "notes" in str(reading)
    assert read(data, "a.xlsx", sheet="Notes")[0].to_pydict() == {"note": ["hello"]}
    with pytest.raises(mw.MatchweightError, match="no sheet 'x'"):
        read(data, "a.xlsx", sheet="x")


def test_a_glob_stacks_files_by_column_name(tmp_path):
    (tmp_path / "1.csv").write_text("name,city\nAnn,York\n")
    (tmp_path / "2.csv").write_text("CITY;Name;age\nLeeds;Bo;3\n")
    table, reading = mw.read_table(tmp_path / "*.csv")
    assert table.to_pydict() == {
        "name": ["Ann", "Bo"],
        "city": ["York", "Leeds"],
        "age": [None, "3"],
    }
    assert "does not share ['age']" in str(reading)


def test_writing_replaces_a_file_only_when_asked(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("mine")
    table = pa.table({"tags": [["a", "b"]], "formula": ["=1+1"]})
    with pytest.raises(mw.MatchweightError, match="exists already"):
        mw.write_table(table, path)
    assert path.read_text() == "mine"
    mw.write_table(table, path, overwrite=True)
    assert mw.read_table(path)[0].to_pylist() == [{"tags": "a; b", "formula": "=1+1"}]
    assert list(tmp_path.iterdir()) == [path]


cells = st.text("ab0 ,;|\t\"'\r\né", min_size=1, max_size=6).filter(str.strip)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    st.lists(st.tuples(cells, cells | st.none(), cells), max_size=6),
    st.sampled_from(["a.csv", "a.tsv", "a.csv.gz", "a.parquet"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, rows, name):
    table = pa.table(
        {c: pa.array([row[i] for row in rows], pa.string()) for i, c in enumerate("xyz")}
    )
    path = tmp_path_factory.mktemp("round") / name
    mw.write_table(table, path)
    assert mw.read_table(path)[0].equals(table)
