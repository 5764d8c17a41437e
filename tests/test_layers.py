"""The rules of docs/architecture.md. Imports inside functions and for type checking count too."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import dirigram

PACKAGE = Path(dirigram.__file__).parent
ARCHITECTURE = (Path(__file__).parent.parent / "docs" / "architecture.md").read_text("utf-8")
SOURCES = {
    ".".join(("dirigram", *path.relative_to(PACKAGE).with_suffix("").parts)).removesuffix(".__init__"): path.read_text(
        "utf-8"
    )
    for path in PACKAGE.rglob("*.py")
}


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


IMPORTS = {module: set(imported(source)) for module, source in SOURCES.items()}


def folder(module):
    return [*module.split("."), ""][1]


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter({module: (others & SOURCES.keys()) - {module} for module, others in IMPORTS.items()}).prepare()


def test_every_folder_is_documented_and_imports_only_those_below_it():
    rows = re.findall(r"^\| (.*?) \|", ARCHITECTURE.split("\n## ")[1], re.MULTILINE)
    depth = {name: row for row, cell in enumerate(rows) for name in re.findall(r"`(\w+)/?`", cell)}
    assert set(map(folder, SOURCES)) - {"", "__main__"} == depth.keys()
    upward = [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others & SOURCES.keys()
        if folder(module) in depth and folder(other) not in ("", folder(module))
        if depth[folder(other)] <= depth[folder(module)]
    ]
    assert upward == []


def test_only_the_runtime_uses_numba():
    users = {module for module, others in IMPORTS.items() if any(re.match("numba|llvmlite", name) for name in others)}
    assert set(map(folder, users)) == {"runtime"}


def test_only_tables_read_the_arrays_of_a_trie():
    readers = {module for module, source in SOURCES.items() if re.search(r"trie\.(word|child)\b", source)}
    assert set(map(folder, readers)) == {"tables"}
