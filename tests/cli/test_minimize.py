import json

import pytest

import qevo

FUNCTIONS = """
def bowl(x):
    return ((x - 1) ** 2).sum()

def recipe(p):
    return -abs(p["rate"] - 0.01) - abs(p["n"] - 3) - (p["kind"] != "b")

def broken(x):
    return 1.0 if x[0] < 4 else [][0]
"""


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "my.py").write_text(FUNCTIONS)
    return lambda line, **options: cli("minimize", *line.split(), **options)


def test_one_range_for_every_variable_with_workers_and_a_plot(run, tmp_path):
    line = "my.py:bowl --bounds -5:5 --dim 3 --max-evals 60 --workers 2 --plot p.png --json"
    result = json.loads(run(line).stdout)
    assert (result["x"], result["nfev"]) == (pytest.approx([1, 1, 1]), 60)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_a_cached_njit_function_runs_again_and_still_imports(run, python, tmp_path):
    source = "import numba\n@numba.njit(cache=True)\ndef f(x):\n    return abs(x[0] - 0.5)"
    (tmp_path / "fast.py").write_text(source)
    first, second = (run("fast.py:f --bounds 0:1 --optimizer qpso").stdout for _ in range(2))
    assert first == second
    assert python("-c", "import fast, numpy; print(fast.f(numpy.ones(1)))").stdout == "0.5\n"


def test_named_ranges_give_a_dict(run):
    bounds = "--bounds rate=1e-4:1:log --bounds n=1:9:int --bounds kind=a,b,c"
    result = json.loads(run(f"my.py:recipe {bounds} --maximize --json").stdout)
    assert result["x"] == {"rate": pytest.approx(0.01), "n": 3, "kind": "b"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("my.py:bwol --bounds 0:1", "did you mean 'bowl'"),
        ("absent.py:f --bounds 0:1", "no file absent.py"),
        ("my.py:bowl --bounds 0,1", "--bounds takes LOW:HIGH"),
        ("my.py:bowl --bounds 1:0", "reversed"),
        ("my.py:broken --bounds 0:5", "failed at line 9: IndexError"),
    ],
)
def test_a_mistake_is_one_line(command, tmp_path, line, message):
    (tmp_path / "my.py").write_text(FUNCTIONS)
    status, _, err = command(f"minimize {line}")
    assert (status, err.count("\n")) == (1, 1)
    assert message in err


def test_a_guess_takes_the_place_of_bounds(cli, tmp_path):
    (tmp_path / "my.py").write_text("def f(x): return (x[0] - 4e7) ** 2 / 1e14 + (x[1] + 3) ** 2")
    found = cli("minimize", "my.py:f", "--x0", "1e7,-1", "--patience", 300, "--json").stdout
    assert json.loads(found)["x"] == pytest.approx([4e7, -3], rel=1e-5)
    assert "--x0" in cli("minimize", "my.py:f", "--bounds", "0:inf", check=False).stderr


def test_a_log_is_known_to_the_next_run_and_the_report_plots_both(command, tmp_path):
    (tmp_path / "my.py").write_text(FUNCTIONS)
    line = "minimize my.py:bowl --bounds -5:5 --dim 2 --optimizer qpso --max-evals 30 --log log.csv"
    command(f"{line} --known log.csv")
    assert command(f"{line} --known log.csv --report run.html")[0] == 0
    points = [row.split(",")[0] for row in (tmp_path / "log.csv").read_text().splitlines()[1:]]
    assert len(points) == len(set(points)) == 60
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert "The value against each variable" in page
    assert "Which variables matter" in page
    assert "--known has no column for 'x2'" in command(f"{line} --dim 3 --known log.csv")[2]


def test_several_objectives_give_a_front(command, tmp_path):
    (tmp_path / "two.py").write_text("def f(x):\n    return x['n'], (x['n'] - 3) ** 2\n")
    line = "minimize two.py:f --bounds n=0:5:int --optimizer random"
    ending = command(f"{line} --objectives 2")
    assert ending.out.split() == ["n,f0,f1", "0,0,9", "1,1,4", "2,2,1", "3,3,0"]
    assert ending.status == 0
    assert "knee" in ending.err
    assert command(f"{line} --objectives size:max,error --out front.xlsx --plot f.svg").status == 0
    front = qevo.read_table(tmp_path / "front.xlsx")
    assert front.to_dict("list") == {"n": [5, 4, 3], "size": [5, 4, 3], "error": [4, 1, 0]}
    assert "use --objectives" in command(line).err
    assert "needs --objectives" in command(f"{line} --out front.csv").err
