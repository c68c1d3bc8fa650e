import ast
from graphlib import TopologicalSorter
from pathlib import Path

import qevo

PACKAGE = Path(qevo.__file__).parent


def imported_files(path):
    """Those inside functions, and those for types alone, count too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            target = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            files = [target.with_suffix(".py"), *(target / f"{one.name}.py" for one in node.names)]
            yield from filter(Path.is_file, files)


def test_no_files_import_each_other_in_a_circle():
    graph = {path: set(imported_files(path)) for path in PACKAGE.rglob("*.py")}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_no_folder_has_over_twenty_files():
    sizes = {
        path.parent: len(list(path.parent.glob("*.py"))) for path in PACKAGE.rglob("__init__.py")
    }
    assert [folder for folder, size in sizes.items() if size > 20] == []
