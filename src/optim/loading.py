"""Finding the object that a user names as FILE.py:NAME."""

import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import cloudpickle

from .checks import check_name

_loaded: set[str] = set()


def load_object(reference: str) -> Any:
    """Run the file as a module, with its folder importable, and return the named object."""
    file, _, name = reference.rpartition(":")  # the last colon, as in C:\a\f.py:fn
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f"expected FILE.py:NAME, not {reference!r}")
    path = Path(file).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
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
    if stem in _loaded:
        return stem
    if stem.isidentifier() and stem not in sys.modules:
        found = find_spec(stem)
        if found is None or Path(found.origin or "").resolve() == path:
            return stem
    return f"_users_{stem.replace('.', '_')}"
