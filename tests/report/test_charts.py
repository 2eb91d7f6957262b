import json
import sys
from functools import cache
from xml.etree import ElementTree

import pyarrow as pa
import pytest
import vl_convert
from linking import ignore_notices, population, trained
from running import command
from showing import automatic

import matchweight
from matchweight import ColumnExpression, MatchweightError, block_on, exploratory
from matchweight.blocking_analysis import chart_comparisons_from_blocking_rules

pytestmark = ignore_notices


@cache
def linked():
    linker = trained(population().records)
    return linker, linker.inference.predict()


def rows_with(chart, field):
    """The rows of the chart's data that have this field."""
    spec = chart.to_dict()
    return [row for rows in spec["datasets"].values() for row in rows if field in row]


def words_in(chart):
    svg = chart._repr_mimebundle_()["image/svg+xml"]
    return " ".join(ElementTree.fromstring(svg).itertext())


def assert_bars_sum(chart, pairs):
    rows = rows_with(chart, "end")
    for number, pair in enumerate(pairs, 1):
        *steps, total = (row for row in rows if row["pair"] == number)
        assert [row["start"] for row in steps] == [0, *(row["end"] for row in steps[:-1])]
        assert steps[-1]["end"] == pytest.approx(pair["match_weight"], abs=1e-9)
        assert total["end"] == pytest.approx(pair["match_weight"], abs=1e-9)


def test_waterfalls_sum_to_the_weight_under_default_settings():
    linker, pairs = linked()
    some = pairs.as_record_list()[::100]
    assert_bars_sum(linker.visualisations.waterfall_chart(some + some[:1]), some + some[:1])
    some = automatic().pairs.as_record_list(50)
    assert_bars_sum(automatic().linker.visualisations.waterfall_chart(some, False), some)


def test_a_waterfall_of_records_that_the_linker_never_saw():
    linker, _ = linked()
    record = population().records[:1].to_pylist()[0] | {"surname": "Жарковић"}
    scored = linker.inference.score_pair(record, record | {"unique_id": 2, "dob": None})
    chart = linker.visualisations.waterfall_chart(scored)
    assert_bars_sum(chart, scored.as_record_list())
    assert "Жарковић" in words_in(chart)
    hidden = linker.visualisations.waterfall_chart(scored, remove_sensitive_data=True)
    assert "Жарковић" not in hidden.to_json(ensure_ascii=False)


def test_a_waterfall_refuses_what_it_cannot_draw_truly():
    linker, pairs = linked()
    with pytest.raises(MatchweightError, match="Predict again"):
        linker.visualisations.waterfall_chart(pairs.as_record_list(1)[0] | {"match_weight": 99.0})
    with pytest.raises(MatchweightError, match="from 1 to 1,000 pairs"):
        linker.visualisations.waterfall_chart(pairs)


def test_match_weights_are_the_model_s_with_a_pair_s_levels_active():
    linker, pairs = linked()
    (pair,) = pairs.as_record_list(1)
    rows = rows_with(linker.visualisations.match_weights_chart(pair), "active")
    levels = [level for each in linker.settings.comparisons for level in each.graded]
    assert [row["weight"] for row in rows] == pytest.approx([level.weight for level in levels])
    active = {f"gamma_{row['comparison']}": row["gamma"] for row in rows if row["active"]}
    assert active == {name: n for name, n in pair.items() if name.startswith("gamma") and n >= 0}


def test_term_frequencies_give_the_weight_that_a_pair_gets():
    linker, _ = linked()
    (row, *_) = rows_with(linker.visualisations.tf_adjustment_chart("city"), "share")
    record = population().records[:1].to_pylist()[0] | {"city": row["value"]}
    (scored,) = linker.inference.score_pair(record, record).as_record_list()
    assert row["weight"] == pytest.approx(scored["mw_city"] + scored["mw_tf_adj_city"])


def test_counts_in_charts_of_data():
    (linker, pairs), records = linked(), population().records
    bins = rows_with(linker.visualisations.match_weights_histogram(pairs), "pairs")
    assert sum(row["pairs"] for row in bins) == len(pairs)
    rules = rows_with(linker.blocking_analysis.chart_comparisons_from_blocking_rules(), "so_far")
    assert rules[-1]["so_far"] == len(pairs)
    filled = rows_with(
        exploratory.completeness_chart([records, records.drop(["dob"])], "dob"), "filled"
    )
    assert [row["filled"] for row in filled] == [len(records["dob"].drop_null()), 0]
    years = exploratory.profile_columns(records, ColumnExpression("dob").substr(1, 4), 1, 0)
    (top,) = rows_with(years, "rows")
    assert top["rows"] == sum(
        dob[:4] == top["value"] for dob in records["dob"].drop_null().to_pylist()
    )


CHARTS = {
    "m: among matches": lambda linker: linker.visualisations.m_u_parameters_chart(),
    "doubles the odds": lambda linker: linker.visualisations.match_weights_chart(),
    'l."dob"': lambda linker: linker.visualisations.parameter_estimate_comparisons_chart(),
    "converged after": lambda linker: linker.visualisations.training_history_chart(),
    "On all pairs": lambda _: automatic().linker.visualisations.training_history_chart(),
    "Match weights, by": lambda linker: linker.job.sessions[
        0
    ].match_weights_interactive_history_chart(),
    "m and u, by": lambda linker: linker.job.sessions[0].m_u_values_interactive_history_chart(),
    "Iteration": lambda linker: linker.job.sessions[
        0
    ].probability_two_random_records_match_iteration_chart(),
    "seen once": lambda _: automatic().linker.visualisations.tf_adjustment_chart("surname"),
    "Rarest": lambda _: exploratory.profile_columns(population().records, ["phones", "city"]),
    "100.0%": lambda _: exploratory.completeness_chart(population().records),
    "same dob": lambda _: chart_comparisons_from_blocking_rules(
        population().records, blocking_rules=[block_on("dob")], link_type="dedupe_only"
    ),
}


@pytest.mark.parametrize("expected", CHARTS)
def test_each_chart_draws(expected):
    chart = CHARTS[expected](linked()[0])
    assert expected in words_in(chart)
    assert "<text" in vl_convert.vegalite_to_svg(chart.to_dict(), "5.20")  # as in JupyterLab


def test_charts_save_as_pictures(tmp_path):
    chart = linked()[0].visualisations.match_weights_chart()
    chart.save(tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(MatchweightError, match="end its name in"):
        chart.save(tmp_path / "chart.jpg")


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    """A run with control characters in a header, in values and in ids."""
    records = population().records[:300].select(["first_name", "surname", "dob", "city"])
    records = records.rename_columns({"surname": "sur\x01name"})
    records = records.append_column("id", pa.array([f"\x02{n}" for n in range(300)]))
    records = records.set_column(
        3, "city", pa.array([f"Yo\x1brk\uffff{n % 9}" for n in range(300)])
    )
    folder = tmp_path_factory.mktemp("odd") / "run"
    matchweight.dedupe(records, id="id").save(folder)
    return folder


@pytest.mark.parametrize("kind", ["png", "svg", "pdf", "html", "json"])
def test_control_characters_are_drawn_and_the_file_is_private(odd_run, kind, tmp_path, capsys):
    path = tmp_path / f"why.{kind}"
    command(capsys, "explain", odd_run, "\x020", "\x021", "--chart", path)
    assert path.stat().st_size > 1000
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]
    if kind == "svg":
        assert "sur name" in " ".join(ElementTree.parse(path).getroot().itertext())


def test_charts_of_data_draw_control_characters_too():
    table = pa.table({"a\x01b": ["x\x00y", "z"]})
    assert "a b" in words_in(exploratory.completeness_chart(table))
    assert "x y" in words_in(exploratory.profile_columns(table))


def test_without_the_extra_a_chart_shows_and_saves_as_json(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    chart = linked()[0].visualisations.match_weights_chart()
    chart.save(tmp_path / "chart.json")
    saved = json.loads((tmp_path / "chart.json").read_text())
    assert chart._repr_mimebundle_()["application/vnd.vegalite.v5+json"].keys() == saved.keys()
    for kind in ("html", "png", "svg", "pdf"):
        with pytest.raises(MatchweightError, match=r'pip install "\.\[charts\]"'):
            chart.save(tmp_path / f"chart.{kind}")
    # The command says so before it looks for the run.
    said = command(capsys, "explain", tmp_path / "none", 1, 2, "--chart", "a.png", status=1)
    assert ".[charts]" in said
