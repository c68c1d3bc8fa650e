"""Reading flags of the form NAME=VALUE. Chinese keyboards' ，：＝ will do for , : and =."""

import re
from ast import literal_eval
from collections.abc import Callable, Iterable
from typing import Any

_ONE = r"([^=＝]+)[=＝](.+)"
_ONE_OF_SEVERAL = r"([^=＝]+)[=＝]([^=＝,，]+)(?:[,，]|$)"


def read_pairs(
    flag: str, texts: Iterable[str] | None, read: Callable[[str], Any], *, commas: bool = False
) -> dict[str, Any]:
    """A name may hold commas. One flag may list several pairs, unless values hold `commas` too."""
    pair = _ONE if commas else _ONE_OF_SEVERAL
    found = {}
    for text in texts or ():
        if re.sub(pair, "", text) or not text:
            advice = "" if commas else ", with a point for decimals"
            raise ValueError(f"{flag} takes NAME=VALUE{advice}, not {text!r}")
        for name, value in (map(str.strip, parts) for parts in re.findall(pair, text)):
            if name in found:
                raise ValueError(f"{flag} names {name!r} twice")
            try:
                found[name] = read(value)
            except ValueError as error:
                raise ValueError(f"cannot read {flag} {text!r}: {error}") from None
    return found


def read_settings(texts: Iterable[str] | None, **flags: Any) -> dict[str, Any]:
    """--set, on top of those of these flags that were given."""
    given = {name: value for name, value in flags.items() if value not in (None, "")}
    pairs = read_pairs("--set", texts, _literal, commas=True)
    return given | {name.replace("-", "_"): value for name, value in pairs.items()}


def number(text: str) -> float:
    """A float, with an error that quotes the text."""
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def span(text: str) -> tuple[float, float]:
    """An empty end is no limit."""
    ends = [end.strip() for end in re.split("[:：]", text)]
    if len(ends) != 2:
        raise ValueError(f"{text!r} is not LOW:HIGH")
    return number(ends[0] or "-inf"), number(ends[1] or "inf")


def items(text: str) -> list[str]:
    """The parts of a list with commas."""
    return [item.strip() for item in re.split("[,，]", text) if item.strip()]


def counts(text: str) -> list[int]:
    """A list of whole numbers."""
    found = items(text)
    if not all(map(str.isdecimal, found)):
        raise ValueError("it takes whole numbers")
    return list(map(int, found))


def _literal(text: str) -> Any:
    try:
        return literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text
