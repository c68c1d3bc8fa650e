import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import qevo
from qevo.tables.times.timeline import Clock

TIMES = pd.date_range("2024-03-01", periods=100, freq="h")


def lay_out(columns, time=None):
    table = pd.DataFrame(columns)
    return Clock.of(table, time).lay_out(table)[0]


@pytest.mark.parametrize(
    "formats",
    [
        ["%Y-%m-%d %H:%M:%S"],
        ["%Y-%m-%dT%H:%M:%S.000"],
        ["%Y/%m/%d %H:%M"],
        ["%d/%m/%Y %H:%M"],
        ["%m/%d/%Y %I:%M:%S %p"],
        ["%d.%m.%y %H:%M"],
        ["%d-%b-%Y %H:%M"],
        ["%b %d, %Y %H:%M"],
        ["%d/%m/%Y", "%H.%M.%S"],
        ["%Y-%m-%d 00:00:00", "%H:%M:%S"],
    ],
    ids=" and ".join,
)
def test_times_are_read_as_people_write_them(formats):
    columns = {f"column {k}": TIMES.strftime(one) for k, one in enumerate(formats)}
    assert lay_out({"x": 1.0} | columns).index.tolist() == TIMES.tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"t": TIMES},
        {"Time": TIMES.strftime("%H.%M.%S"), "Date": TIMES.strftime("%d/%m/%Y")},
        {"时间": [f"{t.year}年{t.month}月{t.day}日 {t.hour}时" for t in TIMES]},
        {"t": [f"{t:%Y/%m/%d} {'上下'[t.hour // 12]}午 {t:%I:%M:%S}" for t in TIMES]},
        {"date": TIMES.strftime("%Y%m%d").astype(int), "hour": TIMES.hour},
        {"time": TIMES.strftime("%Y%m%d%H%M").astype(int)},
        {"t": [f"{t - pd.Timedelta(hours=1):%F} {(t.hour - 1) % 24 + 1}:00" for t in TIMES]},
        {"t": TIMES + pd.to_timedelta(np.r_[0, np.random.default_rng(0).integers(-9, 9, 99)], "s")},
    ],
    ids=["parsed", "time first", "Chinese", "下午", "numbered hours", "digits", "24:00", "jitter"],
)
def test_other_spellings_give_the_same_steps(columns):
    assert lay_out(columns).index.tolist() == TIMES.tolist()


def test_offsets_carry_the_steps_through_a_change_of_the_clocks():
    local = pd.date_range("2024-10-26", periods=60, freq="h", tz="Europe/Rome")
    assert lay_out({"t": local.astype(str)}).index.tolist() == local.tolist()


def test_rows_are_sorted_merged_and_spaced():
    stamps = [*TIMES[[6, 5, 4, 4, 2, 1]].astype(str), None, str(TIMES[0])]
    timeline = lay_out({"t": stamps})
    arranged = timeline.arrange(pd.DataFrame({"x": [6, 5, 3, 5, 2, 1, 99, 0]}))
    assert_array_equal(arranged["x"], [0, 1, 2, np.nan, 4, 5, 6])
    assert timeline.notes[1:] == [
        "sorted the rows, oldest first",
        "left out 1 row(s) with no time",
        "averaged 1 row(s) into others of the same step",
        "took 1 step(s) with no row as gaps",
    ]


def test_a_count_orders_the_rows_and_nothing_leaves_them_as_they_are():
    assert lay_out({"timestamp": [1700000180, 1700000060, 1700000000]}).slots.tolist() == [3, 1, 0]
    assert lay_out({"time": [3.0, 1.0, 2.0]}).slots.tolist() == [0, 1, 2]
    assert lay_out({"t": TIMES[::-1]}, "none").slots.tolist() == list(range(100))


def test_hours_in_rounded_fractions_of_a_day_do_not_drift():
    serial = (45292 + np.arange(20_000) / 24).round(5)
    assert_array_equal(lay_out({"time": serial}).slots, np.arange(20_000))


def test_the_order_of_day_and_month_is_kept_only_if_the_rows_show_it():
    for rows, day_first in [(20, None), (100, False)]:
        table = pd.DataFrame({"t": TIMES[:rows].strftime("%m/%d/%Y %H:%M")})
        assert Clock.of(table, None).lay_out(table)[1].day_first is day_first


def test_an_outage_of_years_takes_little_memory():
    times = TIMES.append(TIMES + pd.Timedelta(days=9000))
    timeline = lay_out({"t": times})
    assert len(timeline.index) < 1300
    assert timeline.index[timeline.slots].tolist() == times.tolist()


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        ([*TIMES.astype(str)[:9], "soon"], "row 9, column 't': 'soon' is not a time"),
        ([*TIMES.astype(str)[:9], "2024-02-31 10:00"], "row 9, column 't': '2024-02-31"),
        (["13/01/2024 10:00", "01/14/2024 10:00"], "some dates put the day first"),
        (TIMES.strftime("%F"), "95 of 100 rows repeat a time"),
        ([f"2020-{m}-{d}" for m in range(1, 13) for d in (1, 11, 21)], "neither even steps nor"),
        ([f"7月{day}日" for day in (1, 2, 3, 9, 4, 5, 6, 7, 8)], "column 't' has no year"),
    ],
)
def test_times_that_cannot_be_trusted_are_named(stamps, message):
    with pytest.raises(ValueError, match=message):
        lay_out({"t": stamps, "x": range(len(stamps))})


def test_the_raw_air_quality_file_has_its_clean_twins_times(data):
    names = "raw/AirQualityUCI.csv", "clean/air_quality.csv"
    raw, clean = (lay_out(qevo.read_table(data / name)) for name in names)
    assert raw.index.equals(clean.index)
    assert len(raw.index) == 9357
