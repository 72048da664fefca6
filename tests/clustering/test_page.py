"""The page that explains a user's clusters."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import alignlab
from alignlab.reports.cluster_profiles import distinguishing_columns, typical_and_outlying, wild_cells

LABELS = np.arange(90) % 3


def test_the_columns_that_differ_are_named_with_their_means():
    rows = np.random.default_rng(0).normal(size=(900, 3)) * [1000, 1, 1] + [0, 20, 0]
    labels = np.arange(900) % 3
    rows[labels == 1, 1] += 5
    ((name, here, others),) = distinguishing_columns(rows, ["wide", "signal", "noise"], labels)[1]
    assert (name, here) == ("signal", f"▲ {rows[labels == 1, 1].mean():.1f}")
    assert others == f"{rows[labels != 1, 1].mean():.1f}"


def test_words_are_named_by_how_often_they_occur():
    rows = np.zeros((90, 200))
    rows[np.arange(90), LABELS], rows[:, 3] = 0.3, 2
    named = distinguishing_columns(sparse.csr_array(rows), [f"w{n}" for n in range(200)], LABELS)
    assert named == [[(f"w{cluster}", "▲ 100%", "0%")] for cluster in range(3)]


def test_the_typical_member_is_central_and_the_far_one_an_outlier():
    points = np.random.default_rng(0).uniform(-1, 1, (90, 2)) + 10 * LABELS[:, None]
    points[3], points[6] = np.median(points[LABELS == 0], axis=0), [-5, 0]
    typical, outliers = typical_and_outlying(points, LABELS, np.ones(90))[0]
    assert (typical[0], outliers[0]) == (3, 6)
    assert sorted([*typical, *outliers]) == list(range(0, 90, 3))


def test_a_long_tail_is_not_a_typing_error():
    assert wild_cells(np.random.default_rng(0).lognormal(0, 2, (200, 30))) == []


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_tables_page_is_in_the_users_own_units_and_words(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"<i>{n}" for n in range(90)], "<b>mass": rng.normal(3000 + 1000 * LABELS, 80)})
    table = table.assign(length=rng.normal(5 + 4 * (LABELS == 1), 0.3), site=np.array(list("nnw"))[LABELS])
    table.loc[7, "length"] = 950
    table["kind"] = np.array(["<u>a", "b", "c"])[LABELS]
    alignlab.cluster(table, 3, output=tmp_path / "out.csv", labels="kind")
    page = (tmp_path / "out.sheet.html").read_text(encoding="utf-8")
    assert not re.search("<[iu]>|<b>mass", page)
    text = " ".join(re.sub("<[^>]*>", " ", page).split())
    assert f"&lt;b&gt;mass ▼ {table['<b>mass'][LABELS == 0].mean():,.0f}" in text
    assert "site=w ▲ 100% 0%" in text
    assert "class 0 1 2 &lt;u&gt;a 30 · · b · 30 · c · · 30" in text
    assert "&lt;i&gt;7 length 950" in text
    assert pd.read_csv(tmp_path / "out.csv")["confidence"].between(0, 1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("rows", "count"),
    [([[1.0]], None), (np.zeros((5, 3)), None), (np.eye(3), 3), (np.eye(4), None), (np.arange(9.0)[:, None], 2)],
)
def test_the_smallest_inputs_get_a_page(tmp_path, rows, count):
    labels = alignlab.cluster(rows, count, output=tmp_path / "out.csv")
    assert (tmp_path / "out.sheet.html").read_text(encoding="utf-8").count('class="card"') == labels.max() + 1
