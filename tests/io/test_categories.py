"""Text as classes and categories: stray spellings, marks of missing cells, and True and False."""

import io

import pandas as pd
import pytest

from expfam_cvx import ExpfamWarning, InputError


def trees(*kinds):
    return "size,kind\n" + "".join(f"{at}.5,{kind}\n" for at, kind in enumerate(kinds))


def as_label_and_as_feature(read, content, **options):
    yield lambda: read(content, **options).y.tolist()
    options_of_feature = options | {"labelled": False, "categorical": "kind"}
    yield lambda: read(content, **options_of_feature).table["kind"].tolist()


@pytest.mark.parametrize(
    "stray",
    [
        "OAK",
        "oak.",
        "'oak'",
        "“oak”",
        "ｏａｋ",
        "oak\u200b",
        "o ak",
        "óak",
        "'Oak'.",
        "oak?",
        "(oak)",
        "b'oak'",
        "\x1b[1moak\x1b[0m",
    ],
)
def test_a_stray_spelling_is_located(read, stray):
    content = trees(stray, "oak", "ash", "oak", "ash")
    for kinds in as_label_and_as_feature(read, content):
        with pytest.raises(InputError, match=r"line 2, column 2.* is nearly 'oak'"):
            kinds()
    for kinds in as_label_and_as_feature(read, content, verbatim=True):
        assert len(set(kinds())) == 3


@pytest.mark.parametrize(
    "names",
    [
        ["NA", "None"],
        ["null", "alternative"],
        ["none", "some", "much"],
        ["+", "-", "="],
        ["A", "A+", "A-"],
        ["C", "C#", "C++"],
        ["<5", ">5", "1-5"],
        ["v1.5", "v15"],
        ["か", "が"],
    ],
)
def test_names_that_only_seem_odd_are_kept(read, names):
    for options in ({}, {"drop_missing": True}):
        for kinds in as_label_and_as_feature(read, trees(*names * 2), **options):
            assert kinds() == names * 2


@pytest.mark.parametrize("mark", ["NA", "N/A", "nan", "NaN", "?", "NULL", "<NA>", r"\N", "-", "."])
def test_a_mark_of_a_missing_cell_is_no_category(read, mark):
    content = trees("oak", mark, "ash", "oak")
    for kinds in as_label_and_as_feature(read, content):
        with pytest.raises(InputError, match=r"line 3.*missing.*--drop-missing.*--verbatim"):
            kinds()
    for kinds in as_label_and_as_feature(read, content, drop_missing=True):
        with pytest.warns(ExpfamWarning, match="dropped 1 of 4"):
            assert kinds() == ["oak", "ash", "oak"]


def test_rs_quotes_tell_a_name_from_a_missing_cell(read):
    assert read(trees('"NA"', '"EU"', '"AS"')).y.tolist() == ["NA", "EU", "AS"]
    with pytest.raises(InputError, match=r"line 4.*missing"):
        read(trees('"NA"', '"None"', "NA"))
    with pytest.raises(InputError, match=r"line 3.*missing \('NA'\)"):
        read(trees('"red oak"', "NA"))
    with pytest.raises(InputError, match=r"line 2.*missing"):  # a writer that quotes every cell
        read('"size","kind"\n"1","NA"\n"5","oak"\n"2","ash"\n')


def test_a_model_keeps_the_categories_that_it_was_trained_on(read):
    options = {"labelled": False, "categorical": "kind", "verbatim": True}
    trained = read(trees("?", "AA", "Aa"), **options)
    again = read(trees("?", "AA", "Aa"), preprocessing=trained.preprocessing, drop_missing=True)
    assert again.X.tolist() == trained.X.tolist()


DRY = pd.DataFrame({"is_dry": [True, False, False], "kind": [True, True, False]})


def test_true_and_false_are_bits_in_a_feature_and_names_in_a_label(read):
    sheet = io.BytesIO()
    DRY.to_excel(sheet, index=False)
    text = DRY.to_csv(index=False)
    for content in (text, text.lower(), DRY.to_csv(index=False, header=False), sheet.getvalue()):
        data = read(content)
        assert data.X.tolist() == [[1], [0], [0]]
        assert [label.lower() for label in data.y] == ["true", "true", "false"]
    with pytest.raises(InputError, match=r"line 3.*missing"):
        read("is_dry,kind\nTRUE,a\nNA,b\n")
    with pytest.raises(InputError, match="'FALSE' is not a finite number"):
        read("size,kind\n2.5,a\nFALSE,b\n3,a\n")


def test_columns_of_text_are_named_together_and_taken_together(read):
    content = "soil,len,zone,light,kind\nclay,1.5,1,sun,oak\nsand,2.5,2,shade,ash\n"
    with pytest.raises(InputError, match=r"'soil' \(as in 'clay'\), 'light'.*all-text"):
        read(content)
    assert read(content, ignore="all-text").feature_names == ("len", "zone")
    assert set(read(content, categorical="all-text, zone").preprocessing.categories) == {
        *("soil", "zone", "light")
    }


def test_a_slip_among_numbers_does_not_make_a_column_text(read):
    with pytest.raises(InputError, match=r"line 3.*'2.O' is not a finite number"):
        read("len,kind\n1.5,oak\n2.O,ash\n3,oak\n", categorical="all-text")
