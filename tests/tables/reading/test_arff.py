import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io.arff import loadarff

from qevo import read_table

HEAD = """% a comment

@RELATION pit
@attribute 'gas date' real
@ATTRIBUTE\t岩性\t{砂岩, 'mud, wet'}
@attribute day date "yyyy-MM-dd"
@attribute count integer
@attribute seam {3,1,2}
@data
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
def test_every_kind_of_attribute(read, encoding):
    rows = "1.234,砂岩,2024-03-01,2.5,1\n% more\n?,'mud, wet',?,3,2\n{1 砂岩, 2 2024-03-03}\n"
    table = read((HEAD + rows).replace("\n", "\r\n").encode(encoding))
    expected = {
        "gas date": [1.234, None, 0],
        "岩性": ["砂岩", "mud, wet", "砂岩"],
        "day": ["2024-03-01", np.nan, "2024-03-03"],
        "count": [2.5, 3, 0],
        "seam": pd.Categorical([1, 2, 3]),
    }
    assert_frame_equal(table, pd.DataFrame(expected))


@pytest.mark.parametrize("row", ["1,砂岩,?,2", "x,砂岩,?,2,1", "1,coal,?,2,1", "1,100%s,?,2"])
def test_a_broken_row_is_named(read, row):
    with pytest.raises(ValueError, match="line 10 breaks the ARFF format"):
        read(HEAD + row)


def test_a_public_file_reads_as_scipy_reads_it(data):
    path = data / "raw" / "seismic-bumps.arff"
    expected = pd.DataFrame(loadarff(path)[0])
    for name in expected.select_dtypes(object):
        expected[name] = expected[name].str.decode("ascii")
    assert_frame_equal(read_table(path), expected.astype({"class": int}), check_dtype=False)
