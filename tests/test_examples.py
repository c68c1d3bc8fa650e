from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs_and_reports(script, python):
    if script.stem.startswith("forecast"):
        pytest.importorskip("torch")
    assert python(script).stdout.strip()
