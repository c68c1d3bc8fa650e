"""`qevo compile`."""

from . import terminal


def compile_() -> None:
    """Compile everything now, so that no later run waits."""
    from ..workflows.compiling import compile_all

    terminal.show("From an empty cache, this takes about 40 seconds on two cores.")
    for name in compile_all():
        terminal.show(f"ready: {name}")
