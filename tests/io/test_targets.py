"""The real targets of a regression are read like any other numbers."""

import numpy as np
import pytest

from expfam_cvx import ExpfamWarning, InputError


@pytest.mark.parametrize(
    "text",
    [
        "x,t\n1,1.5\n2,-0.25\n3,1200\n",
        "x;t\n1;1,5\n2;−0,25\n3;1.200,0\n",
        'x,t\n1,"1,5"\n2,"-0,25"\n3,1200\n',
        "1 1.5\n2 -2.5e-1\n3 1.2E3\n",
        "1.5 1:1\n-0.25 1:2\n1200 1:3\n",
    ],
)
def test_every_spelling_gives_the_same_targets(read, text):
    data = read(text, regression=True)
    assert (data.X.tolist(), data.y.tolist()) == ([[1], [2], [3]], [1.5, -0.25, 1200])


@pytest.mark.parametrize(
    ("table", "targets"),
    [
        ("a,b\n1,2\n3,4\n", "t\n1.5\n-2.25\n"),
        ("a;b\n1,5;2\n3;4\n", "1,5\n-2,25\n"),
        ("a;b\n1,5;2\n3;4\n", "1.5\n-2.25\n"),
        ("a;b\n1;2\n3;4\n", "t\n1,5\n-2,25\n"),
    ],
)
def test_targets_in_a_file_of_their_own_have_their_own_decimal_mark(read, tmp_path, table, targets):
    (path := tmp_path / "t.txt").write_text(targets)
    assert read(table, regression=True, label_file=path).y.tolist() == [1.5, -2.25]


def test_many_values_after_a_column_of_few_draw_no_warning(read):
    rows = "".join(f"{at % 2},{at * at}\n" for at in range(30))
    y = read("smoker,cost\n" + rows, regression=True).y
    assert (y.dtype, y.tolist()) == (np.float64, [at * at for at in range(30)])


def test_a_column_that_is_called_target_is_pointed_out(read):
    with pytest.raises(InputError, match="'target' looks more like one"):
        read("target,x\n1.5,2\n2.5,3\n", regression=True)


def test_a_row_without_a_target_can_be_dropped(read):
    with pytest.warns(ExpfamWarning, match="dropped 1 of 3"):
        data = read("x,t\n1,0.5\n2,NA\n3,2\n", regression=True, drop_missing=True)
    assert data.y.tolist() == [0.5, 2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,t\n1,cat\n2,dog\n", {}, "'cat' is not a finite number. A regression needs"),
        ("x,t\n1,0.5\n2,\n", {}, "line 3.*missing"),
        ("x,t\n1,0.5\n2,inf\n", {}, "line 3.*not a finite number"),
        ("x;t\n1;1,234\n2;5\n", {}, "may be 1234 or 1.234"),
        ("x,t\n1,1\n2,2\n", {"class_weight": "balanced"}, "no classes"),
        ("x,t\n1,0.5\n2,2\n", {"regression": False}, "Real targets need regression=True"),
    ],
)
def test_bad_targets(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **{"regression": True} | options)
