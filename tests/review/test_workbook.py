import pytest
from linking import ignore_notices
from openpyxl import load_workbook
from showing import ODD_COLUMN, marked_up_run

from matchweight import Decisions, Run
from matchweight.cli import run as command

pytestmark = ignore_notices


class Book:
    def __init__(self, tmp_path, capsys):
        self.folder, self.path, self._capsys = tmp_path / "run", tmp_path / "pairs.xlsx", capsys
        marked_up_run().save(self.folder)
        self.export()

    def export(self):
        self._labels("--export", "--overwrite")
        self.sheet = load_workbook(self.path).active
        self.columns = {cell.value: cell.column for cell in self.sheet[1]}

    def bring_back(self, *verdicts):
        for row, verdict in enumerate(verdicts, 2):
            self.sheet.cell(row, 1).value = verdict
        self.sheet.parent.save(self.path)
        return self._labels("--import", "--who", "ana")

    def cell(self, row, name):
        return self.sheet.cell(row, self.columns[name])

    def verdicts(self):
        return [each.verdict for each in Decisions(self.folder).standing().pairs().values()]

    def _labels(self, way, *options):
        with pytest.raises(SystemExit):
            command(["labels", str(self.folder), way, str(self.path), *options])
        return "".join(self._capsys.readouterr())


@pytest.fixture
def book(tmp_path, capsys):
    return Book(tmp_path, capsys)


def test_a_formula_is_a_text_cell(book):
    assert book.cell(2, f"{ODD_COLUMN} (A)").value.startswith("=1+1 </script>")
    assert {cell.data_type for row in book.sheet for cell in row if cell.value} == {"s"}


def test_verdicts_come_back_once_however_they_are_spelt(book):
    typed = "Match", " no  match", "NO_MATCH", None, "unsure", 1, False
    assert "6 new decisions" in book.bring_back(*typed)
    assert book.verdicts() == ["match", "no_match", "no_match", "unsure", "match", "no_match"]
    first = Decisions(book.folder).standing().decisions[0]
    assert (first.who, first.left[0].id) == ("ana", book.cell(2, "Id A").value)
    assert "0 new decisions" in book.bring_back(*typed)


def test_an_old_workbook_does_not_overrule_a_newer_decision(book):
    book.bring_back("match")
    ids = book.cell(2, "Id A").value, book.cell(2, "Id B").value
    book.export()
    assert book.cell(book.sheet.max_row, "Verdict").value == "match"
    Run.open(book.folder).decide(*ids, "no_match")
    assert "0 new decisions" in book.bring_back()
    assert book.verdicts() == ["no_match"]


def test_a_verdict_does_not_pass_to_a_stranger_who_took_the_id(book):
    run, taken = Run.open(book.folder), book.cell(2, "Id A").value
    rows = run.clusters.as_pyarrow_table().drop_columns(["cluster_id", "confidence"]).to_pylist()
    own = next(row for row in rows if str(row["unique_id"]) == taken)
    run.add([rows[-1] | {"unique_id": own["unique_id"]}], if_unlike="replace")
    assert "no longer holds the record" in book.bring_back("match")
    assert book.verdicts() == []


def test_any_fault_imports_nothing(book):
    assert "is 'mtach'" in book.bring_back("match", "mtach")
    for name in ("Id A", "Id B"):
        book.cell(3, name).value = book.cell(2, name).value
    assert "two different verdicts" in book.bring_back("match", "no match")
    book.cell(3, "Id A").value = "nobody"
    assert "no id 'nobody'" in book.bring_back("match", "match")
    assert book.verdicts() == []
