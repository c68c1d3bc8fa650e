"""A MkDocs hook that gives mkdocstrings a copy of the package which it can read.

mkdocstrings finds a package by its folder's name, and ours is named `src`. It takes the public
names from `__all__`, which lazy-loader only builds on import.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import lazy_loader
from mkdocs.plugins import event_priority

SOURCE = Path(__file__).parents[2] / "src"
folder = TemporaryDirectory()


@event_priority(100)  # before mkdocstrings reads its settings
def on_config(config):
    package = shutil.copytree(SOURCE, Path(folder.name, "qevo"), dirs_exist_ok=True)
    for stub in list(package.rglob("__init__.pyi")):
        *_, names = lazy_loader.attach_stub("qevo", str(stub))
        imports = stub.read_text("utf-8")
        stub.with_suffix(".py").write_text(f"{imports}\n__all__ = {names}\n", "utf-8")
        stub.unlink()
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [folder.name]
