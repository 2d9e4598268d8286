"""The manual's examples run, and what it generates is current."""

import re
import runpy
from pathlib import Path

import pytest

from support.helpers import run_python

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_their_assertions_hold(page):
    exec("\n".join(examples(page)), {})


NOTEBOOKS = [
    pytest.param(
        path, id=path.name, marks=[] if path.name.startswith(("1_", "5_")) else pytest.mark.slow
    )
    for path in sorted(ROOT.glob("notebooks/*.ipynb"))
]


@pytest.mark.parametrize("path", NOTEBOOKS)
def test_notebooks_hold_their_plots_and_run_with_their_assertions(path):
    assert '"image/png"' in path.read_text(encoding="utf-8")
    executed = run_python(
        "-c",
        "from nbclient.cli import main; main()",
        str(path),
        PYTHONSAFEPATH="",
        RANDOM_MODEL="1",
    )
    assert executed.returncode == 0, executed.stderr


def test_the_classifier_ends_with_the_same_weights_in_every_release():
    """Its notebook goes on to compare instruction sets, thread counts and shardings."""
    assert run_python(ROOT / "notebooks" / "classifier.py").stdout == "1b25a851bc5adc40\n"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), target.name


def test_filling_an_empty_section_leaves_the_rest_of_its_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->\n<!-- end -->\nwords\n<!-- b -->\n<!-- end -->\n")
    filled = runpy.run_path(str(ROOT / "docs" / "tables.py"))["filled"](page, "a", "table")
    assert filled == "<!-- a -->\ntable\n<!-- end -->\nwords\n<!-- b -->\n<!-- end -->\n"


def test_the_table_of_ops_is_current():
    tables = runpy.run_path(str(ROOT / "docs" / "tables.py"))
    page = (ROOT / "docs" / "ops.md").read_text(encoding="utf-8")
    assert tables["filled"]("ops.md", "ops", tables["ops_table"]()) == page


def test_the_example_for_many_devices_runs_on_one_too():
    script = "\n".join(examples(ROOT / "docs" / "sharding.md"))
    done = run_python("-c", script, JAX_NUM_CPU_DEVICES="1")
    assert done.returncode == 0, done.stderr
