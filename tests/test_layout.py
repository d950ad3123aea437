"""Imports run one way, and only a part's own module knows which part it is."""

import ast
import collections
import graphlib
import importlib.util
import pkgutil

import pytest
from helpers import ROOT

from fcmseg.engine.methods import METHODS
from fcmseg.representations.catalog import REPRESENTATIONS

# Each may import only itself and those before it.
LAYERS = [
    *("errors", "caching", "forking", "threads", "blocks", "kernels", "engine", "lengths"),
    *("options", "relation", "palettes", "io"),
    *(
        "filters",
        "pictures",
        "image_space",
        "measure",
        "representations",
        "teaching",
        "model",
        "storage",
    ),
    *("prepared", "fit_data", "previews", "results", "pipeline", "table_pipeline"),
    *("subject", "outputs", "output_names"),
    *("reference", "api", "plots", "estimator", "batch", "cli", "napari", "__main__"),
]


def sources():
    for folder, package in (("fcmseg", "fcmseg"), ("kernels", "fcmseg.kernels")):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT / folder).with_suffix("").parts
            if parts[0] not in ("kernels", "sample_images"):
                yield ".".join((package, *parts)).removesuffix(".__init__"), path.read_text("utf-8")


SOURCES = dict(sources())


def imports_in(module, text):
    """The project's modules that it imports anywhere: in a function too, or only for types."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in SOURCES)
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            base = importlib.util.resolve_name(written, module.rpartition(".")[0])
            for alias in node.names if base in SOURCES else ():
                yield f"{base}.{alias.name}" if f"{base}.{alias.name}" in SOURCES else base


GRAPH = {module: set(imports_in(module, text)) for module, text in SOURCES.items()}


def layer_of(module):
    # The package itself offers every public name, so only the two interfaces may import it.
    return LAYERS.index(module.split(".")[1] if "." in module else "cli")


@pytest.mark.parametrize(
    "line",
    ["from fcmseg import batch", "import fcmseg.batch", "def f():\n from ..batch import Batch"],
)
def test_every_form_of_import_is_seen(line):
    assert list(imports_in("fcmseg.engine.solver", line)) == ["fcmseg.batch"]


def test_imports_only_point_down():
    upward = [(a, b) for a, others in GRAPH.items() for b in others if layer_of(b) > layer_of(a)]
    assert len(GRAPH) > 80 and not upward


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_the_plugin_uses_the_public_calls_and_the_options_choices_alone():
    own = {module for module in GRAPH if module.startswith("fcmseg.napari.")}
    used = set().union(*(GRAPH[module] for module in own)) - own
    assert used == {"fcmseg", "fcmseg.options", "fcmseg.engine.methods"}


def test_the_reference_shares_nothing():
    assert not GRAPH["fcmseg.reference"]


def test_no_module_name_occurs_twice():
    names = collections.Counter(module.rpartition(".")[2] for module in SOURCES)
    assert [name for name, count in names.items() if count > 1] == []


def test_no_code_asks_which_method_or_representation_it_has():
    kinds = [*REPRESENTATIONS, *map(pkgutil.resolve_name, METHODS.values())]
    words = {*METHODS, *(kind.__name__ for kind in kinds)}
    homes = {kind.__module__ for kind in kinds}
    for module in SOURCES.keys() - homes:
        for node in ast.walk(ast.parse(SOURCES[module])):
            called = ast.unparse(node.func) if isinstance(node, ast.Call) else None
            asks = isinstance(node, (ast.Compare, ast.Match)) or called == "isinstance"
            for part in ast.walk(node) if asks else ():
                word = part.value if isinstance(part, ast.Constant) else getattr(part, "id", None)
                assert word not in words, f"{module}: {ast.unparse(node)}"
