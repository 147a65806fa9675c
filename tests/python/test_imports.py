"""The package's modules import each other in one direction, also within functions."""

import ast
import graphlib

from conftest import ROOT

SOURCE = ROOT / "src/python/jagreduce"


def imports_of(path):
    """The package's own modules that a file names, each as the parts of its path."""
    package = path.relative_to(SOURCE).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (
                *package[: len(package) + 1 - node.level],
                *filter(None, (node.module or "").split(".")),
            )
            for own in [(*base, alias.name) for alias in node.names] + [base]:
                if own and (
                    SOURCE.joinpath(*own).with_suffix(".py").exists()
                    or SOURCE.joinpath(*own).is_dir()
                ):
                    yield own


def test_neither_modules_nor_subpackages_form_a_cycle():
    modules = {
        path.relative_to(SOURCE).with_suffix("").parts: set(imports_of(path))
        for path in SOURCE.rglob("*.py")
    }
    parts = {}
    for (top, *_), imported in modules.items():
        parts.setdefault(top, set()).update(own[0] for own in imported if own[0] != top)
    assert "_arrays" in parts["_calls"]
    for graph in (modules, parts):
        graphlib.TopologicalSorter(graph).prepare()
