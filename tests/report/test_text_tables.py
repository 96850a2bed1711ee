"""Tables on a terminal, at any length and width."""

import io

import numpy as np
import pytest
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from expfam_cvx import report
from expfam_cvx.report.document import Facts, Table
from expfam_cvx.report.export import as_csv
from expfam_cvx.report.text_table import TextTable

MIXED = {
    "point": np.array([1, 20, 300]),
    "the label": np.array(["猫 and 犬 and more", "[bold]e\u0301:100:", "\x1b[2J"]),
    "score": np.array([-0.0, 1.23456789e-7, np.nan]),
    "why": ["it is a long sentence, with an unbreakable-word-in-it", None, "short"],
    "bound": [None, 2, -0.123456],
}


def printed(show, width, **settings):
    buffer = io.StringIO()
    show(Console(file=buffer, width=width, legacy_windows=False, **settings))
    return [line.rstrip() for line in buffer.getvalue().splitlines()]


def shown(columns, width, **settings):
    return printed(lambda console: report.show([Table(columns)], console), width, **settings)


def test_a_table_as_it_was_set_by_hand():
    columns = {"n": np.array([1, 10]), "label": np.array(["猫", "e\u0301"]), "p": [0.5, -0.0]}
    assert shown(columns, 80) == [
        " n  label    p",
        "─" * 14,
        " 1  猫     0.5",
        "10  e\u0301        0",
    ]


@pytest.mark.parametrize("width", [30, 37, 45, 60, 80, 120])
def test_a_table_is_folded_as_rich_folds_one(width):
    table = Table(MIXED)
    twin = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in MIXED:
        side = "right" if name in ("point", "score", "bound") else "left"
        twin.add_column(Text(name), justify=side, overflow="fold")
    for row in table.cells():
        twin.add_row(*map(Text, row))
    assert shown(MIXED, width) == printed(lambda console: console.print(twin), width)


def test_too_many_columns_to_fold_keep_every_digit_on_one_line():
    values = np.arange(60) + 0.125
    heading, _, row = shown({f"p({at})": values[at : at + 1] for at in range(60)}, 80)
    assert list(map(float, row.split())) == values.tolist()
    assert len(heading) == len(row)


@pytest.mark.parametrize("width", range(1, 20))
def test_no_number_is_folded_narrower_than_three_digits(width):
    _, _, first, *_ = shown({name: [12345] for name in "abc"}, width)
    assert all(part.startswith("123") for part in first.split())


def test_columns_stay_straight_where_letters_are_spelled_out(monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    page = [Facts({"ρ": "1", "ab": "2"}), Table({"α": [1, 2], "y": ["β", "é"], "z": [3, 4]})]
    assert report.as_text(page).splitlines() == [
        "rho  1",
        "ab   2",
        "",
        "alpha  y     z",
        "─" * 14,
        "    1  beta  3",
        "    2  é     4",
    ]


def test_a_terminal_gets_no_control_code_but_those_of_the_heading():
    heading, *rest = shown(MIXED, 200, force_terminal=True, color_system="standard")
    assert heading.startswith("\x1b[1mpoint")
    assert "\x1b" not in "".join(rest)
    assert r"\x1b[2J" in rest[-1]


def test_rich_gets_no_more_pieces_for_more_rows():
    def n_pieces(n):
        table = Table({name: np.resize(cells, n) for name, cells in MIXED.items()})
        return len(list(Console(width=30).render(TextTable(table))))

    assert n_pieces(300) == n_pieces(3)


@pytest.mark.parametrize(
    "column",
    [
        np.array([1e16, 1e-5, -0.0, 0.1 + 0.2, np.inf, np.nan]),
        np.array([0.1, 2.5], dtype=np.float32),
        np.array([-(2**63), 7]),
        np.array([True, False]),
        np.array(["=1", "1-2", "a,\tb", "nan", "=1"]),
    ],
)
def test_an_array_is_written_as_the_list_of_its_cells_is(column):
    cells = list(column)
    assert Table({"a": column}).cells() == Table({"a": cells}).cells()
    assert as_csv({"a": column}) == as_csv({"a": cells})
    assert report.as_plain(column) == report.as_plain([cell.item() for cell in cells])
