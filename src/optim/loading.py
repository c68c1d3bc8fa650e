"""Finding the object that a user names as FILE.py:NAME."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import permutations
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from ..checks import check_name
from .saving.fingerprint import in_site_packages, is_installed

_loaded: set[str] = set()  # the modules that loaded files are, or brought in from their folders
_folders: set[Path] = set()
_entries: list[str] = []  # what those files added to sys.path, the latest first


def names_a_file(name: Any) -> bool:
    return isinstance(name, str) and (name.endswith(".py") or ".py:" in name)


def file_of(reference: str) -> Path:
    """The FILE.py of FILE.py:NAME."""
    return Path(reference.rpartition(".py:")[0] + ".py")


def load_object(reference: str) -> Any:
    """Run the file as a module that imports from its own folder, and return the named object."""
    file, _, name = reference.rpartition(":")  # the last colon, as in C:\a\f.py:fn
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f"expected FILE.py:NAME, not {reference!r}")
    path = Path(file).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    with _importing_from(path.parent):
        spec = spec_from_file_location(_module_name(path), path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[spec.name] = module = module_from_spec(spec)
        _loaded.add(spec.name)
        spec.loader.exec_module(module)
        cloudpickle.register_pickle_by_value(module)  # a cluster's workers do not have the file
    check_name(f"name in {file}:", name, (key for key in vars(module) if not key.startswith("__")))
    return getattr(module, name)


def _module_name(path: Path) -> str:
    """The file's own name, which numba's cache records, unless that would shadow a module."""
    stem = path.stem
    if stem.isidentifier() and stem not in sys.modules:
        found = find_spec(stem)
        if not is_installed(stem) and (found is None or Path(found.origin or "") == path):
            return stem
    return stem if stem in _loaded else f"_users_{stem.replace('.', '_')}"


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Python keeps one module for each name. So other folders' modules are set aside meanwhile."""
    modules = {
        name: module for name, module in sys.modules.copy().items() if not is_installed(name)
    }
    others = {
        name
        for name, module in modules.items()
        if any(_lies_in(module, other) for other in _folders - {folder})
        and (name in _loaded or _hides_a_sibling(name, folder))
    }
    callers = {name for name in modules.keys() - others if _hides_a_sibling(name, folder)}
    aside = {name: sys.modules.pop(name) for name in others | callers}
    known, path = set(sys.modules), list(sys.path)
    sys.path[:] = [str(folder), *(entry for entry in path if entry not in _entries)]
    try:
        yield
    finally:
        new = sys.modules.keys() - known
        _folders.add(folder)
        _loaded.update(name for name in new if _lies_in(sys.modules[name], folder))
        if new & aside.keys():  # by its name alone, a worker could import another's module
            for name in _loaded & sys.modules.keys():
                cloudpickle.register_pickle_by_value(sys.modules[name])
        for name, module in aside.items():
            if name in callers or not (name in new or _is_provided(name, folder)):
                sys.modules[name] = module
        # For imports inside functions. These go last, so as not to hide a library from qevo.
        added = [entry for entry in sys.path if entry not in path or entry in _entries]
        _entries[:] = dict.fromkeys([*added, *_entries])
        sys.path[:] = [entry for entry in path if entry not in _entries] + _entries


def _hides_a_sibling(name: str, folder: Path) -> bool:
    return _is_provided(name, folder) and not _lies_in(sys.modules[name], folder)


def _lies_in(module: ModuleType, folder: Path) -> bool:
    """A virtual environment inside the folder does not count."""
    names = getattr(module, "__dict__", {})  # a lazy module would import on `getattr`
    places = [Path(place) for place in [names.get("__file__"), *names.get("__path__", ())] if place]
    return any(place.is_relative_to(folder) and not in_site_packages(place) for place in places)


def _is_provided(module: str, folder: Path) -> bool:
    package = module.partition(".")[0]
    return package != "__main__" and PathFinder.find_spec(package, [str(folder)]) is not None


def check_imports_apart(references: Iterable[Any]) -> None:
    """Refuse the imports for which two folders' namesakes cannot be kept apart."""
    files = {file_of(one).resolve() for one in references if names_a_file(one)}
    for file, other in permutations(sorted(files), 2):
        if file.parent == other.parent or not file.is_file():
            continue
        for importer, name, is_late in _sibling_imports(file):
            if not _is_provided(name, other.parent):
                continue
            clash = f"and {other.parent} has a {name} too"
            if is_installed(name):
                raise ImportError(
                    f"{importer} imports {name}, a library's name, {clash}: rename it"
                )
            if is_late:  # it runs after all files are loaded, when a name has one meaning
                advice = "move that import to the top of the file"
                raise ImportError(f"{importer} imports {name} inside a function, {clash}: {advice}")


def _sibling_imports(file: Path) -> Iterator[tuple[Path, str, bool]]:
    """By this file or its siblings: the importer, the name, and whether it is inside a function."""
    reached = [file]
    for path in reached:  # the list grows as the loop goes
        tree = ast.parse(path.read_bytes(), path)
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        late = {name for function in functions for name in _imported_in(function)}
        for name in sorted(_imported_in(tree)):
            found = [file.with_name(f"{name}.py"), *(file.parent / name).rglob("*.py")]
            if sources := [source for source in found if source.is_file()]:
                yield path, name, name in late
                reached += [source for source in sources if source not in reached]


def _imported_in(tree: ast.AST) -> set[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}
