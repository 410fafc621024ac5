import ast
import doctest
import importlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

from dfree.cli import main
from dfree.sim.results import COLUMNS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LAYERS = {"kernels": 0, "codec": 1, "channel": 1, "hmm": 1, "sim": 2, "plots": 3, "cli": 4}
SOURCES = [path for folder in LAYERS for path in sorted((ROOT / folder).glob("*.py"))]


def blocks(page):
    """The examples. A `shell` block installs or tests the project, so it is not run from here."""
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page):
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            result = subprocess.run(["bash", "-eo", "pipefail", "-c", text], capture_output=True)
            assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_script_draws_its_figure(path):
    runpy.run_path(str(path))
    assert Path(f"{path.stem}.png").stat().st_size > 10_000


def test_docstring_examples():
    with_examples = [path for path in SOURCES if ">>>" in path.read_text("utf-8")]
    for path in with_examples:
        failed, tried = doctest.testmod(
            importlib.import_module(f"dfree.{path.parent.name}.{path.stem}")
        )
        assert tried and not failed, path


def test_the_docs_name_everything_public():
    reference, manual = (
        PAGES[0].with_name("docs") / "reference.md",
        "".join(p.read_text("utf-8") for p in PAGES),
    )
    modules = [
        importlib.import_module(f"dfree.{name}")
        for name in LAYERS
        if name not in ("kernels", "cli")
    ]
    for name in [*COLUMNS, *(name for module in modules for name in module.__all__)]:
        assert f"`{name}`" in reference.read_text("utf-8")
    for command in main.commands.values():
        assert all(f"`{p.opts[0]}" in manual for p in command.params if p.opts[0].startswith("-"))


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_imports_run_one_way():
    for path in SOURCES:
        own = path.parent.name
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                top, other, *_ = f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".").split(
                    "."
                )
                assert top != "dfree" or other == own or LAYERS[other] < LAYERS[own], path
                assert top != "matplotlib" or own == "plots", path
