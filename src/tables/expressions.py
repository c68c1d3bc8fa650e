"""Arithmetic on a table's columns. The text is parsed and walked, and never run as code."""

import ast
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..checks import check_name
from ..numerics.jit import Floats

MAX_LENGTH = 2000

_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
    "log10": np.log10,
    "min": np.minimum,
    "max": np.maximum,
}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|`(?P<quoted>(?:[^`]|``)+)`"
    r"|(?P<function>\w+(?=\s*[(（]))"
    r"|(?P<name>\w+)"
    r"|(?P<symbol>\*\*|[-+*/^(),（），×÷])"
    r"|(?P<other>\S)"
)
_AS_PYTHON = str.maketrans({"^": "**", "（": "(", "）": ")", "，": ",", "×": "*", "÷": "/"})


class Expression:
    """Numbers, columns, pi, + - * / ^ and a few functions. An odd name goes in `backticks`."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"an expression may have {MAX_LENGTH} characters, not {len(text)}")
        self.columns: list[str] = []
        try:
            source = " ".join(map(self._as_python, _TOKEN.finditer(text)))
            self._steps = _postfix(ast.parse(source, mode="eval").body)
        except (RecursionError, MemoryError):
            raise ValueError("an expression is nested too deeply; derive it in parts") from None
        except SyntaxError:
            raise ValueError(
                f"cannot read {text!r} as arithmetic; a column's name that holds spaces or "
                "symbols goes in `backticks`"
            ) from None

    def __call__(self, column: Callable[[str], Floats]) -> Floats:
        """NaN wherever the result is not a finite number."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if isinstance(step, np.ufunc):
                    stack[-step.nin :] = [step(*stack[-step.nin :])]
                else:
                    stack.append(column(self.columns[step]) if isinstance(step, int) else step)
        return np.where(np.isfinite(stack[0]), stack[0], np.nan)

    def _as_python(self, token: re.Match[str]) -> str:
        """Python's parser sees no name of the user's, so a column may be called `yield`."""
        if token["other"]:
            raise SyntaxError
        if token["function"]:
            check_name("function", token[0], _FUNCTIONS)
        if token["number"] or token[0] == "pi":
            return repr(min(float(token["number"] or np.pi), np.finfo(float).max.item()))
        if name := token["name"] or (token["quoted"] or "").replace("``", "`"):
            if name not in self.columns:
                self.columns.append(name)
            return f"_{self.columns.index(name)}"
        return token[0].translate(_AS_PYTHON)


def _postfix(node: ast.expr) -> list[Any]:
    """Floats are constants, ints are columns, and functions take their operands off the stack."""
    match node:
        case ast.Constant(float(value)):
            return [value]
        case ast.Name(name) if name.startswith("_"):
            return [int(name[1:])]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return [*_postfix(left), *_postfix(right), _OPERATORS[type(op)]]
        case ast.UnaryOp(op, operand):
            return [*_postfix(operand), _OPERATORS[type(op)]]
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            if len(arguments) == _FUNCTIONS[name].nin:
                return [*(step for one in arguments for step in _postfix(one)), _FUNCTIONS[name]]
    raise SyntaxError
