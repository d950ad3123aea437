"""Imports run one way."""

import ast

from helpers import ROOT

LAYERS = [
    "errors",
    "kernels",
    "engine",
    "files",
    "relation",
    "images",
    "api",
    "plots",
    "estimator",
    "batch",
    "cli",
    "__main__",
]


def test_imports_only_point_down():
    for path in [*(ROOT / "fcmseg").rglob("*.py"), *(ROOT / "kernels").glob("*.py")]:
        layer = (
            path.relative_to(ROOT)
            .parts[path.parent.name != "kernels" or "fcmseg" in path.relative_to(ROOT).parts]
            .removesuffix(".py")
        )
        if layer in ("__init__", "sample_images"):
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fcmseg."):
                assert layer != "reference", path
                assert LAYERS.index(node.module.split(".")[1]) <= LAYERS.index(layer), path
