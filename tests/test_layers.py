"""Imports point one way, also those inside functions. docs/architecture.md draws the layers."""

import ast
from pathlib import Path

import dirigram

LAYERS = [
    {"errors"},
    {"runtime"},
    {"jit", "threads", "progress"},
    {"distributions"},
    {"processes"},
    {"ngram"},
    {"text"},
    {"formats"},
    {"training"},
    {"spelling"},
    {"lm", "tagging"},
    {"parsing"},
    {"loading"},
    {"__init__"},
    {"cli", "integrations", "plot"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                package, *rest = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(".")
                if package == "dirigram":
                    yield rest[0] if rest and rest[0] in HEIGHT else "__init__"


def test_imports_point_down():
    package, upward = Path(dirigram.__file__).parent, []
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        upward += [(path, other) for other in imported_parts(path) if other != part and HEIGHT[other] >= HEIGHT[part]]
    assert upward == []
