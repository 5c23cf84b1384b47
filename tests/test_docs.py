"""Every example in the docs, the docstrings and `examples/` runs and gives what it shows."""

import doctest
import io
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from support import ROOT, file_bytes, tickets

import nbfast
from nbfast import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.M | re.S)


def run_examples(text, name, namespace):
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    test.globs = namespace
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert runner.run(test, clear_globs=False).failed == 0


def run_commands(block):
    shutil.copy(ROOT / "examples" / "tickets.csv", ".")
    for line, expected in re.findall(r"^\$ nbfast (.*)\n((?:[^$].*\n)*)", block, re.M):
        with redirect_stdout(io.StringIO()) as output:
            assert cli.run(shlex.split(line)) == 0
        checker = doctest.OutputChecker()
        assert checker.check_output(expected or "...", output.getvalue(), doctest.ELLIPSIS)


def run_page(page):
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            for library in re.findall("^import (duckdb|polars)", code, re.M):
                pytest.importorskip(library)
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console":
            run_commands(code)
        else:
            run_examples(code, page.name, namespace)
    return namespace


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text(encoding="utf-8"))], ids=lambda p: p.name
)
def test_page(backend, page):
    assert "nbfast" in run_page(page) or Path("tickets.nb").exists()


def test_a_pool_of_processes_gives_the_model_of_one_fit():
    assert file_bytes(run_page(ROOT / "docs" / "spark.md")["model"]) == file_bytes(tickets())


def test_the_nightly_update_is_safe_to_rerun():
    recipes = run_page(ROOT / "docs" / "recipes.md")
    before = file_bytes(nbfast.load("current.nb"))
    recipes["nightly"]("2027-01-02", "tickets.csv")
    assert file_bytes(nbfast.load("current.nb")) == before
    recipes["nightly"]("2027-01-03", "tickets.csv")
    assert file_bytes(nbfast.load("current.nb")) != before


@pytest.mark.parametrize(
    "documented",
    [
        nbfast.TextClassifier,
        nbfast.TextClassifier.tokenize,
        nbfast.TableClassifier,
        nbfast.LinearClassifier,
        nbfast.LinearClassifier.tokenize,
        nbfast.tune,
        nbfast.evaluate,
    ],
)
def test_docstring(documented):
    assert ">>>" in documented.__doc__
    run_examples(documented.__doc__, documented.__name__, dict(vars(nbfast)))


def test_quickstart(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    labels = re.findall(r"^(\w+) +\d+%", capsys.readouterr().out, re.M)
    assert labels == ["shipping", "billing", "account"]
