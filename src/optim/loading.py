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
from .saving.fingerprint import is_installed

_loaded: set[str] = set()
_folders: list[str] = []  # of the files loaded so far, the latest first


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
    """Python keeps one module for each name. So other folders' namesakes are set aside."""
    ours = _modules_from(folder)
    namesakes = {
        name: module
        for name, module in list(sys.modules.items())
        if name not in ours and _is_provided(name, folder)
    }
    earlier = {name for other in _folders for name in _modules_from(Path(other))}
    _send_by_value(earlier if namesakes else ())
    for name in namesakes:
        del sys.modules[name]
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        _send_by_value(_modules_from(folder) if namesakes else ())
        sys.modules.update({name: namesakes[name] for name in namesakes.keys() - earlier})
        _keep_importable(str(folder))


def _send_by_value(names: Iterable[str]) -> None:
    """By its name alone, a worker could import another folder's module."""
    for name in names:
        cloudpickle.register_pickle_by_value(sys.modules[name])


def _keep_importable(folder: str) -> None:
    """For imports inside functions. It goes last, so as not to hide a library from qevo."""
    if folder in _folders or folder not in sys.path:
        _folders[:] = dict.fromkeys([folder, *_folders])
        sys.path[:] = [entry for entry in sys.path if entry not in _folders] + _folders


def _modules_from(folder: Path) -> dict[str, ModuleType]:
    """Those that were imported from this folder."""
    found = {}
    for name, module in list(sys.modules.items()):
        if not is_installed(name):
            places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
            home = folder / name.partition(".")[0]
            if any(str(place).startswith(str(home)) for place in places):
                found[name] = module
    return found


def _is_provided(module: str, folder: Path) -> bool:
    package = module.partition(".")[0]
    if package == "__main__" or is_installed(package):
        return False
    return PathFinder.find_spec(package, [str(folder)]) is not None


def check_imports_apart(references: Iterable[Any]) -> None:
    """An import inside a function runs after all files are loaded, when a name has one meaning."""
    files = {file_of(one).resolve() for one in references if names_a_file(one)}
    for file, other in permutations(sorted(files), 2):
        if file.parent != other.parent and file.is_file():
            for importer, name in _late_imports(file):
                if _is_provided(name, other.parent):
                    raise ImportError(
                        f"{importer} imports {name} inside a function, and {other.parent} has a "
                        f"{name} too: move that import to the top of the file"
                    )


def _late_imports(file: Path) -> Iterator[tuple[Path, str]]:
    """The sibling modules that are imported inside functions, by this file or by its siblings."""
    reached = [file]
    for path in reached:  # the list grows as the loop goes
        tree = ast.parse(path.read_bytes(), path)
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        late = {name for function in functions for name in _imported_in(function)}
        for name in sorted(_imported_in(tree)):
            if _is_provided(name, file.parent):
                if name in late:
                    yield path, name
                siblings = [file.with_name(f"{name}.py"), *(file.parent / name).rglob("*.py")]
                reached += [one for one in siblings if one.is_file() and one not in reached]


def _imported_in(tree: ast.AST) -> set[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}
