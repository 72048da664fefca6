"""Long text is parsed a block at a time, and where the blocks end must change nothing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alignlab.io import text as text_module
from alignlab.io.clouds.lines import WordedLines
from alignlab.io.clouds.matrices import as_numbers, rows_in
from alignlab.io.tables import body, parse_table

ODD_ROWS = ["", "s,1,", "s,1", "s,1,2,,", "s,1,2,3", "s,n/a,2", "s,True,2", "s,<0.1,2", "s,1e400,99999999999999999999"]
ODD_LINES = ["", "# note", "1 2", "1 2 3 # note", "nan -inf 1e-320", "1_0 2 3", "1 x 3", "1,5 2 3", "\t4\xa05  6 "]


def outcome(read):
    try:
        return repr(read())
    except ValueError as error:
        return str(error)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.dictionaries(st.integers(300, 319), st.sampled_from(ODD_ROWS), max_size=3), st.integers(1, 40))
def test_a_table_in_blocks_is_the_table_in_one_piece(odd, size):
    text = "id,a,b\n" + "".join(odd.get(row, f"s{row},{row},{row / 4}") + "\n" for row in range(320))

    def read():
        return [cells.tolist() for cells in parse_table(text).columns]

    whole, start = outcome(read), text.index("s299,") - len("id,a,b\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(body, "_BLOCK_CHARACTERS", start + 6 * size)
        patch.setattr(body, "_COLUMN_CHARACTERS", 0)
        assert outcome(read) == whole


def test_a_spare_value_is_refused_where_a_block_begins_with_it(monkeypatch):
    monkeypatch.setattr(body, "_BLOCK_CHARACTERS", 6 * 400 - 1)
    monkeypatch.setattr(body, "_COLUMN_CHARACTERS", 0)
    with pytest.raises(ValueError, match="line 401 has 4 values"):
        parse_table("1 2 3\n" * 400 + "1 2 3 4\n" * 2)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*["0.1 -2 3e2"] * 9, *ODD_LINES]), max_size=30), st.integers(0, 30), st.integers(1, 60)
)
def test_lines_give_the_numbers_that_python_reads_in_them(lines, count, size):
    worded = [(n, words) for n, line in enumerate(lines, 1) if (words := line.partition("#")[0].split())]
    bad = [n for n, words in worded[:count] if {"x", "1,5"} & set(words)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "_BLOCK_CHARACTERS", size)
        reader = WordedLines("\n".join(lines))
        if bad:
            with pytest.raises(ValueError, match=f"line {bad[0]}:"):
                reader.numbers(count)
            return
        rows = reader.numbers(count)
        assert list(reader) == worded[count:]
    assert rows.sizes.tolist() == [len(words) for _, words in worded[:count]]
    np.testing.assert_array_equal(rows.values, [float(word) for _, words in worded[:count] for word in words])


def test_a_block_may_lack_the_last_column(monkeypatch):
    monkeypatch.setattr(body, "_BLOCK_CHARACTERS", 2000)
    monkeypatch.setattr(body, "_COLUMN_CHARACTERS", 0)
    rows = ["1,2,3", *["1,2,3,seen"] * 299, *["1,2,3"] * 1000, "4,5,6,seen,"]
    table = parse_table("x,y,z,note\n" + "\n".join(rows) + "\n")
    assert (len(table), table.numbers(0)[-1], table.spelled([3])[0][-1]) == (len(rows), 4, "seen")


@pytest.mark.parametrize("header", ["", "0 1 2 3\n"])
def test_a_bare_matrix_may_stand_under_column_numbers(header):
    rows = rows_in(header + "0.0 -1.0 0.0 1.5\n1.0 0.0 0.0 2.5\n0.0 0.0 1.0 3.5\n0.0 0.0 0.0 1.0\n")
    assert as_numbers(rows)[:, 3].tolist() == [1.5, 2.5, 3.5, 1]
