import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import qevo
from qevo.tables.times.calendars import DAY, find_calendar
from qevo.tables.times.timeline import Clock
from qevo.workflows import forecast_table, predict_table
from qevo.workflows.forecasting.series_model import with_time_as_column

QUICK = {"window": 4, "hidden_size": 2, "max_epochs": 1, "horizon": 3}
DAYS = pd.date_range("2022-11-20", periods=130)
MONTHS = pd.date_range("1998-03-01", periods=60, freq="MS")
HOURS = pd.date_range("2024-03-01 01:00", periods=96, freq="h")
OFFSETS = {
    "working days": "B",
    "six days": pd.offsets.CustomBusinessDay(weekmask="Mon Tue Wed Thu Fri Sat"),
    "Sunday to Thursday": pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu"),
    "twice a week": pd.offsets.CustomBusinessDay(weekmask="Mon Thu"),
    "the 15th": pd.DateOffset(months=1, day=15),
}
ALIASES = [
    "D",
    "2D",
    "W",
    "2W",
    "4W",
    "30D",
    "MS",
    "ME",
    "BMS",
    "BME",
    "2MS",
    "QS",
    "QE",
    "YS",
    "YE",
]
OFFSETS |= {alias: alias for alias in ALIASES}


def lay_out(columns):
    table = pd.DataFrame(columns)
    return Clock.of(table, None).lay_out(table)[0]


@pytest.mark.parametrize("zone", [None, "Europe/Rome", "America/Chicago", "Asia/Shanghai"])
@pytest.mark.parametrize("name", OFFSETS)
def test_rows_of_a_day_or_more_keep_their_dates_and_go_on_as_pandas_does(name, zone):
    dates = pd.date_range("2001-01-15", periods=93, freq=OFFSETS[name])
    kept = np.delete(np.arange(90), [7, 40, 41])[::-1]
    stamps = dates[kept].tz_localize(zone)
    for written in stamps, stamps.astype(str):
        timeline = lay_out({"t": written})
        assert_array_equal(timeline.slots, kept)
        assert [*timeline.index, *timeline.after(89, np.arange(1, 4))] == dates.tolist()


def test_a_saturday_that_was_worked_is_a_step_but_is_not_forecast():
    days = pd.bdate_range("2024-01-01 08:00", periods=40, normalize=False)
    days = days.union([pd.Timestamp("2024-01-20 08:00")])
    timeline = lay_out({"t": days})
    assert timeline.index.tolist() == days.tolist()
    assert timeline.after(40, np.array([1]))[0] == pd.Timestamp("2024-02-26 08:00")


def test_sparse_or_irregular_dates_follow_no_calendar():
    rng = np.random.default_rng(0)
    for _ in range(20):
        sparse = pd.Series(DAYS[rng.random(len(DAYS)) < 0.4])
        assert find_calendar(sparse, 2 * DAY) == (2 * DAY, "days")
    with pytest.raises(ValueError, match="neither even steps nor whole months"):
        lay_out({"t": DAYS[0] + pd.to_timedelta(rng.integers(20, 42, 40).cumsum(), "D")})


def test_readings_near_the_first_of_the_month_fall_on_it():
    late = np.random.default_rng(0).choice([-2, -1, 0, 0, 0, 1, 3], len(MONTHS))
    assert lay_out({"t": MONTHS + pd.to_timedelta(late, "D")}).index.tolist() == MONTHS.tolist()


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y年%m月", "%m/%Y", "%B %Y", "%b-%y", "%Y%m"])
def test_months_without_a_day(spelling):
    timeline = lay_out({"t": MONTHS[::-1].strftime(spelling)})
    assert timeline.index[timeline.slots].tolist() == MONTHS[::-1].tolist()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"month": MONTHS.strftime("%Y%m").astype(int)}, MONTHS),
        ({"t": MONTHS[1::3].to_period("Q")}, MONTHS[1::3]),
        ({"Month": MONTHS.month_name(), "Year": MONTHS.year}, MONTHS),
        ({"年": DAYS.year, "月": DAYS.month, "日": DAYS.day}, DAYS),
        ({part: getattr(HOURS, part) for part in ("hour", "day", "month", "year")}, HOURS),
        ({"t": DAYS.strftime("%A, %B %d, %Y")}, DAYS),
        ({"date": 44885 + np.arange(130)}, DAYS),
        ({"date": 45352 + np.arange(1, 97) / 24}, HOURS),
        ({"date": 45352 + np.arange(1, 97) // 24, "time": np.arange(1, 97) % 24 / 24}, HOURS),
        ({"year": range(1990, 2020)}, pd.RangeIndex(1990, 2020)),
    ],
)
def test_other_ways_to_write_a_date(columns, expected):
    timeline = lay_out(pd.DataFrame(columns)[::-1])
    assert timeline.index[timeline.slots].tolist() == expected[::-1].tolist()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("times", "spellings"),
    [
        *((DAYS, [one]) for one in ["%m月%d日", "%m/%d", "%d/%m", "%d.%m.", "%d-%b", "%b-%d"]),
        (DAYS + pd.Timedelta(days=365), ["%B %d"]),  # with 29 February
        (HOURS, ["%m-%d %H:%M"]),
        (HOURS, ["%d %b %H:%M"]),
        (pd.date_range("2023-12-27", periods=240, freq="h"), ["%m/%d", "%H:%M"]),
        (HOURS, ["%m/%d", "%H:%M"]),
        (HOURS, ["%H:%M"]),
        (MONTHS, ["%b"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_times_with_no_year_still_order_and_space_the_rows(times, spellings, order):
    kept = np.delete(np.arange(len(times)), [20, 21])[::order]
    names = "date", "clock"
    columns = {name: times[kept].strftime(one) for name, one in zip(names, spellings, strict=False)}
    assert_array_equal(lay_out(columns).slots, kept)


def test_sizes_and_shifts_are_no_times_but_a_date_that_cannot_be_read_is_named():
    table = pd.DataFrame({"pipe": ["3/4", "1/2"] * 9, "shift": ["08:00", "20:00"] * 9})
    assert Clock.of(table, None).columns == []
    with pytest.raises(ValueError, match="column 'date': '30 juil' is not a time"):
        lay_out({"date": [f"{day} juil" for day in range(30, 0, -1)]})


def test_dates_in_an_index_of_text_are_found():
    table = pd.DataFrame({"y": 1.0}, DAYS[::-1].astype(str))
    assert lay_out(with_time_as_column(table)).slots[0] == len(DAYS) - 1


@pytest.mark.parametrize("order", [1, -1])
def test_a_day_that_ends_at_24_or_at_0(order):
    days = (HOURS - pd.Timedelta(hours=1)).normalize()
    for clock in HOURS - days, (HOURS - days) / pd.Timedelta(days=1), HOURS.strftime("%H:%M"):
        timeline = lay_out(pd.DataFrame({"date": days, "time": clock})[::order])
        assert timeline.index[timeline.slots].tolist() == HOURS[::order].tolist()


def test_a_night_shift_keeps_the_date_that_it_began_on():
    began = (HOURS - pd.Timedelta(hours=8)).normalize()
    assert lay_out({"date": began, "time": HOURS.strftime("%H:%M")}).index.equals(HOURS)


def test_a_clock_that_was_saved_with_plain_day_numbers_still_counts_them():
    table = pd.DataFrame({"date": [45352, 45353, 45354, 45355]})
    assert Clock(["date"], 1.0).lay_out(table)[0].index.tolist() == table["date"].tolist()


@pytest.mark.parametrize(("alias", "other"), [("B", "D"), ("ME", "QE")])
def test_a_saved_model_keeps_its_calendar(alias, other, tmp_path):
    pytest.importorskip("torch")
    dates = pd.date_range("2001-01-01", periods=153, freq=alias)
    table = pd.DataFrame({"t": dates.astype(str), "y": np.sin(np.arange(153) / 3)})
    found = forecast_table(table[:130], "y", QUICK, variants="lstm")
    assert found.next_values.index.tolist() == dates[130:133].tolist()
    qevo.save(found.model, tmp_path / "m.qevo")
    model = qevo.load(tmp_path / "m.qevo")
    assert model.next_values(table[145:150]).index.tolist() == dates[150:].tolist()
    assert predict_table(model, table).scores["intervals"]["targets"] == [23, 23, 23]
    with pytest.raises(ValueError, match="but the model's were"):
        model.assess(table.assign(t=pd.date_range("2001-01-01", periods=153, freq=other)))
