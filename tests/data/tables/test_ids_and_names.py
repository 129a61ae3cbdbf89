from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcnlab.data.names import find_column
from gcnlab.data.tables.ids import id_order, id_text
from gcnlab.errors import InputError


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        (["0001", "1", "NA", " a ", "1.10", "1e3"], ["0001", "1", "NA", "a", "1.10", "1e3"]),
        (["12.0", "12,00", "-3.0", "1.000", "01.0"], ["12", "12", "-3", "1.000", "01.0"]),
        ([f"{12:.18e}"], ["12"]),
        ([12.0, 12, None, 0.5, float("nan")], ["12", "12", "", "0.5", ""]),
        (np.array([0.1, 3], np.float32), ["0.1", "3"]),
        (np.array([2**60 + 1]), [str(2**60 + 1)]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [str(2**60 + 1), ""]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", "", "a"]),
        (np.array([True, False]), ["True", "False"]),
        (np.array([b"ab"]), ["ab"]),
        (pd.Series([datetime(2024, 1, 2)]), ["2024-01-02"]),
        ([f" u{n}" for n in range(1000)], [f"u{n}" for n in range(1000)]),
        ([], []),
    ],
)
def test_id_text(values, texts):
    assert id_text(values).tolist() == texts
    assert id_text(pd.Series(values)).tolist() == texts


@given(st.lists(st.integers(-(10**30), 10**30).map(str) | st.text("01a-Zé😀", min_size=1)))
def test_order_is_integers_by_value_then_text(ids):
    def key(text):
        digits = text.removeprefix("-")
        return (0, int(text)) if digits.isdigit() and str(int(text)) == text else (1, text)

    assert [ids[i] for i in id_order(np.array(ids, dtype=object))] == sorted(ids, key=key)


COLUMNS = ["~id", "Page Type", "dist:int", "2"]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("id", 0), (" page_type", 1), ("DIST", 2), (1, 0), ("3", 2), (-1, 3), ("-2", 2), ("2", 3)],
)
def test_find_column(wanted, found):
    assert find_column(COLUMNS, wanted, origin="n.csv") == COLUMNS[found]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [("pagetyp", "n.csv: .*did you mean 'Page Type'"), (0, "no column 0"), ("-5", "it has 4")],
)
def test_unknown_column(wanted, message):
    with pytest.raises(InputError, match=message):
        find_column(COLUMNS, wanted, origin="n.csv")


def test_an_exact_name_wins_and_a_loose_tie_is_refused():
    assert find_column(["ab", "AB"], "AB", origin="n") == "AB"
    with pytest.raises(InputError, match="could be 'ab' or 'AB'"):
        find_column(["ab", "AB"], "Ab", origin="n")
