"""`qevo minimize`."""


def minimize() -> None:
    """Minimise a function in a Python file."""
