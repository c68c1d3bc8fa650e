"""A MkDocs hook that gives mkdocstrings a copy of the package which it can read.

mkdocstrings finds a package by its folder's name, and ours is named `src`. It takes the public
names from `__all__`, which lazy-loader only builds on import.
"""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import lazy_loader
from mkdocs.plugins import event_priority

SOURCE = Path(__file__).parents[2] / "src"
SHARED_ENTRY = re.compile(r"^( +)(\w+(?:, \w+)+)\n((?:\1    .+\n)+)", re.MULTILINE)
folder = TemporaryDirectory()


def one_entry_each(shared):
    """mkdocstrings gives parameters that share an entry the default of the first."""
    indent, names, description = shared.groups()
    return "".join(f"{indent}{name}\n{description}" for name in names.split(", "))


@event_priority(100)  # before mkdocstrings reads its settings
def on_config(config):
    package = shutil.copytree(SOURCE, Path(folder.name, "qevo"), dirs_exist_ok=True)
    for stub in list(package.rglob("__init__.pyi")):
        *_, names = lazy_loader.attach_stub("qevo", str(stub))
        imports = stub.read_text("utf-8")
        stub.with_suffix(".py").write_text(f"{imports}\n__all__ = {names}\n", "utf-8")
        stub.unlink()
    for file in package.rglob("*.py"):
        file.write_text(SHARED_ENTRY.sub(one_entry_each, file.read_text("utf-8")), "utf-8")
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [folder.name]
