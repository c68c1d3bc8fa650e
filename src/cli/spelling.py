"""The library's messages name an option as Python does: `drop=`, or `time="none"` with a value.

Here, on their way to the terminal, those become flags: --drop, and --time none. A function
such as `fit_table` becomes its command.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..notes import WarningNote

if TYPE_CHECKING:
    from ..reporting.report import Part, Report

OPTION = re.compile(r"`(?P<name>\w+)=(?P<value>[^`]*)`")

_SAME_NAME = """
    average_repeats bounds classes cluster_on decimal dim drop encoding extrapolate functions header
    level miss_cost missing optimizers outlier_sigma rank_by real reduce reference seed sheet shift
    suite sum_as task text_as_gap time total total_of transpose variants scale x0 rising falling
    maximize noisy patience margin known asynchronous ablation hold_out test test_size
    study switches separate
"""
FLAGS = {name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "fixed": "--fix",
    "n_objectives": "--objectives",
    "names": "--objectives",
    "number": "--row",
    "scaling": "--set",
    "selector": "--select",
}
COMMANDS = {
    "`fit_table`": "qevo fit",
    "`forecast_table`": "qevo forecast",
    "`predict_table`": "qevo predict",
    "`qevo.minimize`": "qevo minimize without --objectives",
    "`qevo.pareto`": "--objectives",
}


def with_flags(text: str) -> str:
    """The message with flags for qevo's options. A warning stays a warning."""
    if isinstance(text, WarningNote):
        return WarningNote(with_flags(text.message))
    for function, command in COMMANDS.items():
        text = text.replace(function, command)
    return OPTION.sub(_as_flag, text)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option["name"], option["value"].strip('"')
    if name not in FLAGS:
        return option[0]  # another library's
    if FLAGS[name] == "--set":
        return f"--set {name}={value}"
    if value in ("", "True"):
        return FLAGS[name]
    separator = "=" if value.startswith("-") else " "
    return FLAGS[name] + separator + value


def report_with_flags(report: "Report") -> "Report":
    """The report with flags in its messages and notes. Its tables' cells are left alone."""
    return replace(
        report,
        summary=with_flags(report.summary),
        parts=[_part_with_flags(part) for part in report.parts],
        facts=_facts_with_flags(report.facts),
        notes=[with_flags(note) for note in report.notes],
    )


def _part_with_flags(part: "Part") -> "Part":
    if isinstance(part, str):
        return with_flags(part)
    return part if callable(part) else replace(part, note=with_flags(part.note))


def _facts_with_flags(facts: Mapping[str, Any]) -> dict[str, Any]:
    respelt = dict(facts)
    if "message" in facts:
        respelt["message"] = with_flags(facts["message"])
    if "notes" in facts:
        respelt["notes"] = [with_flags(note) for note in facts["notes"]]
    if facts.get("held_out"):
        respelt["held_out"] = _facts_with_flags(facts["held_out"])
    return respelt
