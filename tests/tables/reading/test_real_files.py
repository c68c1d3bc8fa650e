import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from qevo import read_table


@pytest.mark.parametrize(
    ("raw", "columns", "clean", "twins"),
    [
        ("煤与瓦斯.csv", slice(0, 5), "outburst_22", slice(0, 5)),
        ("Concrete_Data.xls", slice(0, 9), "concrete", slice(1, 10)),
        ("附件一：325个样本数据.xlsx", slice(2, None), "octane_325", slice(2, None)),
        ("AirQualityUCI.csv", slice(2, None), "air_quality", slice(-13, None)),
    ],
)
def test_raw_files_give_their_clean_twins_numbers(data, raw, columns, clean, twins):
    found = read_table(data / "raw" / raw, missing=[-200] * (clean == "air_quality"))
    expected = pd.read_csv(data / "clean" / f"{clean}.csv")
    np.testing.assert_allclose(found.iloc[:, columns], expected.iloc[:, twins], rtol=1e-8)


def test_the_outburst_classes_are_their_twins(data):
    found = read_table(data / "raw" / "煤与瓦斯.csv").Y
    sizes = pd.read_csv(data / "clean" / "outburst_22.csv").outburst_size
    assert set(zip(found, sizes, strict=True)) == {
        ("无", "none"),
        ("小", "small"),
        ("中", "medium"),
        ("大", "large"),
    }


def test_the_typed_ranges_are_their_twins(data):
    found = read_table(data / "raw" / "附件四：354个操作变量信息.xlsx")
    twin = pd.read_csv(data / "clean" / "octane_variable_ranges.csv")
    assert found["位号"].tolist() == twin.tag.tolist()
    np.testing.assert_allclose(found["Δ值"], twin.iloc[:, -1])
    spans = found["取值范围"].str.replace("[()（）]", "", regex=True)
    ends = spans.str.extract(r"^(-?[\d.]+)-(-?[\d.]+)$").astype(float)
    np.testing.assert_array_equal(ends, twin[["lower", "upper"]])


def test_the_file_with_no_twin_and_the_clean_ones_read_as_pandas_reads_them(data):
    files = dict.fromkeys((data / "clean").glob("*.csv"), "utf-8")
    for path, encoding in (files | {data / "raw" / "自建整点.csv": "gbk"}).items():
        expected = pd.read_csv(path, encoding=encoding)
        for name in expected.select_dtypes(exclude=["number", "bool"]):
            expected[name] = expected[name].str.strip()
        assert_frame_equal(read_table(path), expected, check_dtype=False, check_exact=True)
