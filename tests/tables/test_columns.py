import pandas as pd
import pytest

from qevo.tables.columns import find_column, find_columns


def test_column_lists_allow_commas_in_names():
    table = pd.DataFrame(columns=["S, wt%", "RON", "a"])
    assert find_columns(table, ["ron,S, wt%", "Ａ"]) == ["RON", "S, wt%", "a"]
    with pytest.raises(ValueError, match="did you mean 'RON'"):
        find_columns(table, "a,ROM")


def test_a_suggestion_stays_short():
    table = pd.DataFrame(columns=[f"tag_{i}" for i in range(369)] + ["瓦斯压力 (MPa, 绝对)"])
    with pytest.raises(ValueError, match=r"choose from tag_0, .*, tag_19 and 350 more$"):
        find_column(table, "octane")
    with pytest.raises(ValueError, match="did you mean '瓦斯压力"):
        find_column(table, "压力")
