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
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith("fcmseg.") and name != "fcmseg.reference":
                        assert layer != "reference", path
                        assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), path
