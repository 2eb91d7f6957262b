"""What docs/architecture.md promises of the code's shape."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


def test_no_file_imports_itself_by_any_route():
    graph = grimp.build_graph("matchweight", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "matchweight.linker.visualisations" in imports["matchweight.linker.linker"]  # lazily
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_every_file_that_the_page_names_exists():
    source = PAGE.parents[1] / "src" / "matchweight"
    named = re.findall(r"\b[a-z]+/[a-z_/]+\.py", PAGE.read_text("utf-8"))
    assert named and not [name for name in named if not (source / name).exists()]


def test_the_pages_kind_is_detected_cleaned_and_compared():
    """In a process of its own, since a kind that is defined stays."""
    kind = re.search(r"```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    use = """
import matchweight
from matchweight.datasets import people

rows = people(200).records.to_pylist()
for at, row in enumerate(rows):
    row["paper"] = ("https://doi.org/" if at % 2 else "") + f"10.1000/j.{at // 2 * 7919}"
run = matchweight.dedupe(rows)
(compared,) = (each for each in run.model.comparisons if each.name == "paper")
print(matchweight.profile(rows)["paper"].kind, compared.description, len(compared.levels))
"""
    done = subprocess.run([sys.executable, "-c", kind + use], capture_output=True, text=True)
    assert done.stdout.split() == ["doi", "DOI", "4"], done.stderr
