from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcnlab.data.columns.numbers import read_numbers
from gcnlab.data.columns.times import read_times
from gcnlab.data.tables.sources import read_table
from gcnlab.errors import InputError

NAN = float("nan")


def column(*cells):
    return pd.Series(cells, index=range(2, 2 + len(cells)), name="x", dtype=object)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "-5", "1e-3", None], [1.234, -5, 0.001, NAN]),
        (["1,5", "1.234", "n/a"], [1.5, 1234, NAN]),
        (["1,234", "2.5", "#N/A"], [1234, 2.5, NAN]),
        (["1,234,567", "1,234", "12,34,567"], [1234567, 1234, 1234567]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1\u00a0234,5", "1'000", "\u22122"], [1234.5, 1000, -2]),
        (["$1,200.50", "($3)", "-$4", "5.25-"], [1200.5, -3, -4, -5.25]),
        (["7%", "12.5 %"], [0.07, 0.125]),
        ([1.125, "2,5", "-"], [1.125, 2.5, NAN]),
        (["TRUE", "false", "NA"], [1, 0, NAN]),
        ([None, None], [NAN, NAN]),
    ],
)
def test_numbers(cells, numbers):
    np.testing.assert_array_equal(read_numbers(column(*cells), origin="t"), numbers)


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_grouping_gives_the_plain_number(cents, marks):
    texts = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert read_numbers(column(*texts), origin="t").tolist() == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "ten", "ten"], "t.csv, row 3, column 'x': 'ten' is not a number"),
        (["1", "1_2"], "'1_2' is not a number"),
        (["1.5", "1,23,4"], "'1,23,4' is not a number"),
        (["5", "1,234"], "row 3.*thousands separator or a decimal mark"),
        (["1.5", "2,5"], "row 3.*decimal comma, but '1.5'"),
        (["$1", "€1"], r"row 3.*not in \$"),
    ],
)
def test_doubtful_numbers_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_numbers(column(*cells), origin="t.csv")


def test_the_rest_of_the_file_settles_the_decimal_mark(tmp_path):
    def first_x(text):
        (tmp_path / "t.csv").write_text(text)
        return read_numbers(read_table(tmp_path / "t.csv", what="t")["x"], origin="t")[0]

    assert first_x("x;y\n1.234;0,5\n") == 1234
    assert first_x("x;y\n1.234;0.5\n") == 1.234
    assert first_x("x,y\n1.234,5\n") == 1.234
    assert first_x('x,y\n"1,234",0.5\n') == 1234
    with pytest.raises(InputError, match="thousands separator or a decimal mark"):
        first_x("x;y\n1.234;5\n")


MOMENTS = [datetime(2024, 1, 31, 15, 4, tzinfo=UTC), datetime(1999, 2, 3, 0, 30, tzinfo=UTC)]


@pytest.mark.parametrize(
    "day",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d.%m.%Y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"),
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %H:%M:%S%z", " %I:%M %p"])
def test_date_spellings(day, clock):
    texts = [moment.strftime(day + clock) for moment in MOMENTS]
    expected = [(m if clock else m.replace(hour=0, minute=0)).timestamp() for m in MOMENTS]
    np.testing.assert_array_equal(read_times(column(*texts, "n/a"), origin="t"), [*expected, NAN])


def test_zones_types_and_plain_numbers():
    def read(series):
        return read_times(series, origin="t").tolist()

    instant = MOMENTS[0].timestamp()
    assert read(column("2024-01-31T17:04:00+02:00", "2024-01-31T15:04:00.5Z")) == [
        instant,
        instant + 0.5,
    ]
    assert read(pd.Series([MOMENTS[0]]).dt.tz_convert("Asia/Tokyo")) == [instant]
    assert read(column(date(1970, 1, 2), "1970-01-03", "02.01.1970")) == [86400, 172800, 86400]
    assert read(column("1289241911.72836", "2019")) == [1289241911.72836, 2019]
    assert read(column("1,5", "2")) == [1.5, 2]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 3.*day or its month first"),
        (["13/01/2024", "01/13/2024"], "row 3.*use one order"),
        (["2024-01-02", "2024-13-02"], "row 3.*is not a date"),
        (["2024-01-02", "2024-02-30"], "row 3.*is not a date"),
        (["2024-01-02", "2024-01-03", "now"], "t.csv, row 4, column 'x': 'now' is not a date"),
        (["2024-01-02", "2024-01-03", "45000"], "'45000' is not a date"),
    ],
)
def test_doubtful_dates_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_times(column(*cells), origin="t.csv")
