import ast
import re
from pathlib import Path

import pytest
import typer

from qevo.cli import app
from qevo.cli.spelling import FLAGS, OPTION, report_with_flags, with_flags
from qevo.notes import WarningNote, warnings_among
from qevo.reporting.report import Report
from qevo.reporting.table import Table

SOURCE = Path(__file__).parents[2] / "src"


def library_strings():
    """Each string outside cli/ that is no docstring, with X for an f-string's fields."""
    for path in SOURCE.rglob("*.py"):
        if path.is_relative_to(SOURCE / "cli"):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                yield path.name, "".join(_text(part) or "X" for part in node.values)
            elif _text(node) and node not in docstrings:
                yield path.name, node.value


def _text(node):
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


STRINGS = list(library_strings())


def test_the_library_names_no_flag():
    assert [found for found in STRINGS if re.search(r"(?<![\w-])--[a-zA-Z]", found[1])] == []


def test_only_the_type_labels_a_warning():
    assert {name for name, text in STRINGS if "WARNING" in text} == {"notes.py"}


def test_each_option_that_the_library_names_has_a_real_flag():
    commands = typer.main.get_command(app).commands.values()
    real = {flag for command in commands for option in command.params for flag in option.opts}
    assert set(FLAGS.values()) <= real
    named = {found["name"] for _, text in STRINGS for found in OPTION.finditer(text)}
    assert named - set(FLAGS) <= {"X", "A"}  # `A=b` is a category's name in a formula


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("see `drop=`", "see --drop"),
        ('`time="none"` or `text_as_gap=True`', "--time none or --text-as-gap"),
        ("`missing=-999`, `header=0`", "--missing=-999, --header 0"),
        ('`scaling="standard"`, `fixed=`', "--set scaling=standard, --fix"),
        ("set `handle_unknown='ignore'`", "set `handle_unknown='ignore'`"),
    ],
)
def test_options_become_flags(python, shell):
    assert with_flags(python) == shell


def test_a_report_gets_flags_everywhere_but_in_cells():
    text, warning = "see `drop=`", WarningNote("see `drop=`")
    facts = {"message": text, "notes": [warning], "held_out": {"notes": [warning]}}
    parts = [text, Table("", ["`real=`"], [], text)]
    report = report_with_flags(Report("", text, parts, facts, [warning]))
    assert "`drop=`" not in str(report) + report.to_json() + report.to_html()
    assert "`real=`" in str(report)
    assert warnings_among(report.notes) == ["WARNING: see --drop"]


def test_the_library_names_functions_and_the_terminal_names_commands():
    commands = "|".join(typer.main.get_command(app).commands)
    assert [found for found in STRINGS if re.search(rf"qevo ({commands})\b", found[1])] == []
    assert with_flags("see `forecast_table`") == "see qevo forecast"
