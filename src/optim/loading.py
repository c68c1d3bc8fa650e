"""Finding the object that a user names as FILE.py:NAME."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from .checks import check_name


def load_object(reference: str) -> Any:
    """Run the file as a module, with its folder importable, and return the named object."""
    file, _, name = reference.rpartition(":")  # the last colon, as in C:\a\f.py:fn
    if not file.endswith(".py") or not name.isidentifier():
        raise ValueError(f"expected FILE.py:NAME, not {reference!r}")
    path = Path(file).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {file}")
    spec = spec_from_file_location(f"<{path.stem}>", path)
    assert spec is not None
    assert spec.loader is not None
    # Left out of sys.modules, it shadows nothing, and its functions reach workers by value.
    module = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.modules[spec.name] = module  # only while it runs: dataclasses look for it there
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules[spec.name]
    check_name(f"name in {file}:", name, (key for key in vars(module) if not key.startswith("__")))
    return getattr(module, name)
