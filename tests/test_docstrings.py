"""Every public name has a docstring, and the examples in those run."""

import ast
import doctest
import inspect
from functools import cached_property
from importlib import import_module, resources
from importlib.util import find_spec

import pytest


def exported_names(package):
    stub = ast.parse((resources.files(package) / "__init__.pyi").read_text("utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    return [f"{package}.{alias.name}" for node in imports for alias in node.names]


PACKAGES = ["qevo", "qevo.optim", "qevo.models", "qevo.fuzzy", "qevo.workflows"]
NAMES = [name for package in PACKAGES for name in exported_names(package)]
NAMES += ["qevo.optim.functions.get", "qevo.optim.functions.Function"]
MAIN_NAMES = {
    "qevo": "minimize maximize pareto benchmark Real Integer Choice read_table recommend save",
    "qevo.workflows": "prepare fit_table predict_table model_report compare select_inputs "
    "forecast_table",
    "qevo.fuzzy": "ANFISRegressor ANFISClassifier",
    "qevo.models": "MARSRegressor MixedKernelSVR BPRegressor ForestRegressor GreyMICSelector "
    "EvolutionSearchCV RidgeForecaster LSTMForecaster",
}
NEED_TORCH = {"qevo.models.LSTMForecaster", "qevo.workflows.forecast_table"}


def look_up(name):
    package, _, attribute = name.rpartition(".")
    return getattr(import_module(package), attribute)


def own_docstring(item):
    """Not a parent's, and not the signature that a dataclass or a NamedTuple gets by default."""
    text = item.__doc__ or ""
    return "" if text.startswith(f"{item.__name__}(") else text


def public_methods(cls):
    """The methods and properties that qevo wrote, in the class or in its parents."""
    for name in dir(cls):
        owner = next((parent for parent in cls.__mro__ if name in vars(parent)), object)
        if name.startswith("_") or not owner.__module__.startswith("qevo."):
            continue
        member = inspect.getattr_static(cls, name)
        if inspect.isroutine(member) or isinstance(member, property | cached_property):
            yield name, getattr(cls, name)


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_has_a_docstring(name):
    item = look_up(name)
    assert own_docstring(item)
    if inspect.isclass(item):  # a method may keep the docstring of the one that it overrides
        assert [key for key, method in public_methods(item) if not inspect.getdoc(method)] == []


@pytest.mark.parametrize("package", MAIN_NAMES)
def test_the_main_names_have_an_example(package):
    texts = {name: look_up(f"{package}.{name}").__doc__ for name in MAIN_NAMES[package].split()}
    assert [name for name, text in texts.items() if ">>> " not in text] == []


@pytest.mark.parametrize("name", NAMES)
def test_the_examples_in_a_docstring_run(name, tmp_path, monkeypatch):
    if name in NEED_TORCH and not find_spec("torch"):
        pytest.skip("needs the lstm extra")
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    item, short_name = look_up(name), name.rpartition(".")[2]
    for test in doctest.DocTestFinder().find(item, name, globs={short_name: item}):
        runner.run(test)
    assert runner.failures == 0
