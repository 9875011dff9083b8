"""The examples in the manual and in docstrings run as they are printed."""

import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [
    Path(importlib.import_module(name).__file__).parent
    for name in ("palmlab", "palmlab_calibration", "palmlab_drivers", "palmlab_simulators")
]


def with_examples(paths):
    return sorted(path for path in paths if ">>> " in path.read_text("utf-8"))


class MarkdownParser(doctest.DocTestParser):
    def parse(self, string, name="<string>"):
        return super().parse(string.replace("```", "\n"), name)


@pytest.mark.parametrize("page", with_examples(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_examples_in_the_manual(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testfile(str(page), module_relative=False, parser=MarkdownParser(), encoding="utf-8")
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for package in PACKAGES
        for path in with_examples(package.rglob("*.py"))
    ],
)
def test_examples_in_docstrings(module):
    result = doctest.testmod(importlib.import_module(module))
    assert (result.failed, result.attempted > 0) == (0, True)
