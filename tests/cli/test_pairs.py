from math import inf

import pytest

from qevo.cli.pairs import counts, items, number, read_pairs, read_settings, span


@pytest.mark.parametrize(
    ("texts", "read", "commas", "expected"),
    [
        (["a=1, b = 2", "c=3"], number, False, {"a": 1, "b": 2, "c": 3}),
        (["灰分(%,dry)＝1，ash, wet=2"], number, False, {"灰分(%,dry)": 1, "ash, wet": 2}),
        (["a=1:2,b=:3,c=-1："], span, False, {"a": (1, 2), "b": (-inf, 3), "c": (-1, inf)}),
        (["f = max(a, b) * `c=d`"], str, True, {"f": "max(a, b) * `c=d`"}),
        (["g=feed_*,brand=甲"], items, True, {"g": ["feed_*", "brand=甲"]}),
        (["other=24,20"], counts, True, {"other": [24, 20]}),
    ],
)
def test_every_form_that_the_docs_show(texts, read, commas, expected):
    assert read_pairs("--flag", texts, read, commas=commas) == expected


def test_settings_are_literals_or_else_text():
    texts = ["n-rules=7", "a=true", "b=(1,2)", "optimizer=qpso(pop_size=30,x=1)"]
    found = read_settings(texts, optimizer="auto", max_evals=None, horizon=0)
    assert found == {
        "n_rules": 7,
        "a": True,
        "b": (1, 2),
        "optimizer": "qpso(pop_size=30,x=1)",
        "horizon": 0,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "takes NAME=VALUE") for text in ("", "a", "a=", "=1", "a=1=2")),
        ("a=1,5", "a point for decimals"),
        ("a=1,a=2", "names 'a' twice"),
        ("a=dear", "'dear' is not a number"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        read_pairs("--flag", [text], number)
