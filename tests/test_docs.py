"""Each page's `python` and `sh` blocks run in order, in a folder of the files that they name."""

import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qevo import cli, workflows

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SMALLER = {
    "bench": "--runs 1 --max-evals 120 --workers 1",
    "compare": "--runs 2",
    "fit": "--folds 2 --repeats 1",
    "forecast": "--set max_epochs=2",
}
PUBLIC_TABLE = re.compile(r"(cigarette|diamonds|octane)\w*\.csv")
ROD_COLUMNS = ["mass", "length", "circumference", "filling_value"]
ROD_COLUMNS += ["resistance", "paper_vent", "filter_vent"]
MY_PY = """
import numpy as np
def f(x): return (x * x).sum()
def g(point): return point["rate"] + point["layers"] + (point["kind"] != "b")
def two(x): return (x * x).sum(), ((x - 1) ** 2).sum()
def opt(f, bounds, max_evals, seed):
    f(np.random.default_rng(seed).uniform(*np.transpose(bounds), (max_evals, len(bounds))))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, plant):
    monkeypatch.chdir(tmp_path)
    Path("my.py").write_text(MY_PY)
    workflows.simulated_outbursts().to_csv("mine.csv", index=False)
    workflows.simulated_outbursts(9, seed=1).iloc[:, :-1].to_csv("faces.csv", index=False)
    sensors = pd.DataFrame(np.random.default_rng(0).random((60, 9))).add_prefix("feed_")
    outputs = {"quality": sensors.feed_0 + sensors.feed_1**2, "sulfur": sensors.feed_2**-0.5}
    sensors.assign(**outputs, flow=plant.air[:60].to_numpy()).to_csv("plant.csv", index=False)
    workflows.simulated_pulp(16, 3).to_csv("mill.csv", index=False)
    rods = sensors.iloc[:, :7].set_axis(ROD_COLUMNS, axis=1) + 1
    rods.assign(brand=["A", "B"] * 30).to_csv("rods.csv", index=False)
    Path("limits.csv").write_text("brand,column,lower,upper\nA,mass,1.1,1.9\nB,mass,1.05,\n")
    plant[:432].to_csv("history.csv")
    plant[432:].to_csv("this_week.csv")


def run_command(words, request):
    if words[:2] == ["python", "-c"]:
        exec(words[2], {})
    elif words[0] == "qevo":
        for name in filter(PUBLIC_TABLE.fullmatch, words):
            shutil.copy(request.getfixturevalue("data") / "clean" / name, name)
        if words[1] == "bench":  # which would add the smaller budget to the page's own
            words = shlex.split(re.sub(r"--max-evals( \d+)+", "", shlex.join(words)))
        assert cli.run(words[1:] + SMALLER.get(words[1], "").split()) == 0, words
    else:
        assert words[0] == "pip", f"no test runs {words}"


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_a_pages_examples_run(page, folder, request):
    if page.stem in ("forecasting", "papers") and not find_spec("torch"):
        pytest.skip("needs the lstm extra")
    names = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    run_command(words, request)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_pages_that_the_code_names_exist():
    for folder in ("src", "examples", "benchmarks", "tests"):
        for file in (ROOT / folder).rglob("*.py"):
            for name in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8")):
                assert (ROOT / name).exists(), f"{file} names {name}"


def test_the_api_reference_has_an_entry_from_each_package(python, tmp_path):
    pytest.importorskip("mkdocstrings", reason="needs the docs extra")
    python("-m", "mkdocs", "build", "--config-file", ROOT / "mkdocs.yml", "--site-dir", tmp_path)
    site = "".join(page.read_text("utf-8") for page in tmp_path.glob("api/*.html"))
    assert re.search(
        r"\bc1\s+\(float, default:\s+2.0", re.sub("<[^>]+>", "", site)
    )  # shares an entry
    entries = set(re.findall(r'<h\d id="([\w.]+)"', site))
    assert entries >= {
        "qevo.minimize",
        "qevo.optim.IRQGA",
        "qevo.optim.Optimizer.start",
        "qevo.fuzzy.ANFISClassifier",
        "qevo.models.MARSRegressor",
        "qevo.workflows.prepare",
        "qevo.models.base.Estimator._cover",
        "qevo.models.base.Storable.check_arrays",
        "qevo.reporting.report.Plot",
    }
