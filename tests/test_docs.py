"""The examples in the manual run, and its reference is complete."""

import dataclasses
import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, SAMPLES

from fcmseg.options import Options

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLES.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_images")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in EXAMPLES.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        else:
            subprocess.run(["sh", "-ec", code], check=True)


def test_the_published_results_are_ours():
    failed, tried = doctest.testfile(
        str(ROOT / "docs" / "published.md"), module_relative=False, encoding="utf-8"
    )
    assert tried and not failed


@pytest.mark.parametrize(
    "module",
    [
        "api.segmenting",
        "api.clustering",
        "api.many_images",
        "api.models",
        "api.from_examples",
        "api.scoring",
        "relation",
    ],
)
def test_docstring_examples(module):
    failed, tried = doctest.testmod(importlib.import_module(f"fcmseg.{module}"))
    assert tried and not failed


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_reference_has_every_option_and_flag(command):
    lines = (ROOT / "docs" / "api.md").read_text("utf-8").splitlines()
    for option in dataclasses.fields(Options):
        default = repr(option.default).replace("'", '"')
        assert any(f"`{option.name}`" in line and default in line for line in lines), option.name
    page = (ROOT / "docs" / "cli.md").read_text("utf-8")
    for name in ("segment", "teach", "score", "cluster", "bench"):
        flags = set(re.findall(r"--[a-z-]{2,}", command(name, "--help")[1]))
        assert not {flag for flag in flags if flag not in page} - {"--out", "--seed", "--no-header"}
