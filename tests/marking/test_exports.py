"""Tables of answers, as forms and course systems write them."""

import csv
from pathlib import Path

import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.io.exams.answer_columns import columns_in, template
from tests.marking.classroom import (
    JUST_B,
    LINE,
    THREE,
    W_AND_B,
    asking,
    extra_columns,
    graded,
    scores,
)

EXAM = asking(THREE, "w", "b", "alpha")
HEADER = "student,variant,w1,w2,b,alpha1,alpha2,alpha3,alpha4"
RIGHT = "A,1,2/3,1,-1,13/18,2/9,1/2,0"


def quoted(*cells):
    return ",".join(f'"{cell}"' for cell in cells)


@pytest.mark.parametrize(
    "lines",
    [
        ["Midterm", "", "Name;Version;θ;Intercept;α", "A;v1;(0,67 1);−1;13/18, 2/9, ½, 0"],
        ["alpha\tb\tw_2\tw_1\tvariant", "[13/18 2/9 1/2 0]\tb = -1\t1\t'2/3\t1E+00"],
        [HEADER, ",1,,,,,,,", RIGHT, HEADER],
        ["variant;w;b;alpha", "1;w2 = 1, w1 = 2/3;－１;α₁=13/18 α₂=2/9 α₃=1/2"],
        ["variant;w;b;alpha", r"1;$\left(\frac{2}{3}, 1\right)^T$;-1.;<13/18, 2/9, 2^-1, 0>"],
        ["Variant number,w₁,w(2),Intercept b,Optimal alpha (a list)", "3,.5,0,-1,1/8 1/8 0 0"],
        ["Quiz 2, the support vectors", "variant,a,b,c", "3,.5 0,-1,1/8 1/8 0 0"],
        ["variant,(c),Part b,Q1a", "3,1/8 1/8 0 0,-1,.5 0"],
        ["variant,w,b,a", "3,.5 0,-1,1/8 1/8 0 0"],
        ["Name,Variant,w,,b,alpha", ",,w1,w2,,", "A,3,.5,0,-1,1/8 1/8 0 0"],
        ["variant w1 w2 b a1 a2 a3 a4", "3 .5 0 -1 1/8 1/8 0 0"],
        ['variant,"Find the\noptimal w.",b,alpha', '3,"1/2\n0",-1,1/8 1/8 0 0'],
    ],
)
def test_other_ways_to_write_the_table(lines):
    assert scores(graded(EXAM, *lines)) == [3]


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("B,1,0,67,1,-1,13/18,2/9,1/2,0", "10 cells, but the header has 9"),
        ("B,1,2/3", "3 cells"),
        ('"B,1,2/3,1,-1,13/18,2/9,1/2,0', "1 cell,"),
        ("B,4,2/3,1,-1,13/18,2/9,1/2,0", "from 1 to 3"),
        ("B,0,2/3,1,-1,13/18,2/9,1/2,0", "from 1 to 3"),
        ("B,,2/3,1,-1,13/18,2/9,1/2,0", "not given"),
    ],
)
def test_an_unreadable_row_stops_nothing(row, note):
    grades = graded(EXAM, HEADER, RIGHT, row, '"C\nD"' + RIGHT[1:])
    assert scores(grades) == [3, None, 3]
    assert (grades.marks[1].line, note in grades.marks[1].note) == (3, True)


@pytest.mark.parametrize("frame", ["{}", "(b) {} [2 marks]", "4711: <p>{}</p>", "{} Be exact."])
def test_the_sheets_own_questions_are_headings(frame):
    questions = [frame.format(LINE[0].part(part).question) for part in LINE.parts]
    grades = graded(LINE, quoted(*questions[::-1]), "2,0 1 1 0,-1/2,1/2")
    assert (scores(grades), grades.out_of) == ([6.5], 6.5)


def test_the_questions_of_released_sheets_are_headings():
    header = quoted(
        "Which variant did you get?",
        "(a) Find the optimal w.",
        "(b) Find the optimal b.",
        "(c) Find optimal multipliers α for the constraints on the points, one for each point.",
        "(d) Which points are the support vectors?",
        "(e) Find the geometric margin: the distance from the boundary to the margin.",
    )
    assert scores(graded(THREE, header, "3,1/2 0,-1,1/8 1/8 0 0,1 2,2")) == [5]


@extra_columns
def test_an_exports_own_columns_are_not_taken_for_parts():
    own = "Score,Total,Grade,Version,What is b? [Score],Points - What is b?,Comments on b"
    header = f"{own},What is b?,What is the score f(z)?"
    grades = graded(asking(LINE, "b", "score"), header, "0,0,0,2.1,0,0,0,-1/2,2")
    assert grades.marks[0].parts == {"b": "right", "score": "right"}
    assert list(grades.to_frame().loc[0, ["f(z)", "score"]]) == ["right", 1.5]


@extra_columns
@pytest.mark.parametrize(
    ("exam", "header", "part"),
    [
        (asking(LINE, "score"), "name,Score", "score"),
        (JUST_B, "variant,Find w and b", "b"),
        (JUST_B, "variant,Twice the bias", "b"),
        (asking(THREE, "support"), "variant,How many support vectors are there?", "support"),
        (asking(THREE, "margin"), "variant,Width of the margin", "margin"),
        (asking(THREE, "w"), "variant,‖w‖", "w"),
        (JUST_B, "b,Variant handed out", "variant"),
    ],
)
def test_a_doubtful_heading_is_not_marked_until_it_is_named(exam, header, part):
    with pytest.raises(ef.InputError, match=f'--columns.*"{part}={header.split(",")[1][:-1]}'):
        graded(exam, header, "1,2", "2,2")
    assert len(graded(exam, header, "1,2", "2,2", columns={part: header.split(",")[1]}).marks) == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Ann,1,2/3,1"], "needs a header .*--columns"),
        ([""], "is empty"),
        ([HEADER], "no answers"),
        (["w,b", "1,2"], "one for the variant"),
        (["variant,alpha1,alpha2", "1,0,0"], "alpha1 to alpha4"),
        (["variant,w0,w1", "1,0,0"], "w1 to w2"),
        (["variant,b,bias", "1,0,0"], "needs one b"),
        (["variant,a,b", "1,0,0"], "letters or the names"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*has no column for")
def test_a_table_that_cannot_be_marked(lines, message):
    with pytest.raises(ef.InputError, match=message):
        graded(EXAM, *lines)


def test_what_is_not_marked_is_named():
    with pytest.warns(ef.ExpfamWarning) as caught:
        grades = graded(EXAM, "variant,b,alfa", "1,-1,0")
    unused, missing = (str(each.message) for each in caught)
    assert "'alfa'" in unused
    assert "no column for w, alpha, so the scores are out of 1 and not 3" in missing
    assert (grades.missing, grades.out_of) == (("w", "alpha"), 1)
    assert "out of 1, and not 3" in str(grades)
    assert graded(W_AND_B, "variant,b", "1,-1", columns={"w": None}).missing == ("w",)


@extra_columns
@pytest.mark.parametrize(
    ("lines", "columns", "skipped"),
    [
        (["Student,variant,b", "  Points Possible,0,1", "A,1,-1", "Average,1.5,0.2"], {}, (2, 4)),
        (["Student,Quiz 1,variant,b", "Points Possible,5,1,1", "A,4,1,-1"], {}, (2,)),
        (["Surname,First name,variant,b", "A,,1,-1", "Overall average,,2,0.5"], {}, (3,)),
        (["Name,Variant,b", ",Response,Open-ended response", "A,1,-1"], {}, (2,)),
        (["Name,Variant,b", "Your name,Your variant,Find b", "A,1,-1"], {}, (2,)),
        (["Who,Q1,Q2", "Name,Variant,Find b", '"{""a""}","{""b""}","{""c""}"', "A,1,-1"], {}, (3,)),
        (["Who,Q1,Q2", "Name,Sheet,The second", "A,1,-1"], {"variant": "Q1", "b": "Q2"}, None),
    ],
)
def test_rows_that_are_no_students(lines, columns, skipped):
    if skipped is None:  # nothing says that it is a heading, so a person sees it
        assert scores(graded(JUST_B, *lines, columns=columns)) == [None, 1]
        return
    grades = graded(JUST_B, *lines, columns=columns)
    assert ([(m.student, m.score) for m in grades.marks], grades.skipped) == ([("A", 1)], skipped)


def test_a_student_with_the_name_of_a_part_is_no_header():
    columns = {"student": 1, "variant": 2, "b": 3}
    assert scores(graded(JUST_B, "Who,R1,R2", "Z,1,-1", "B,2,-1", columns=columns)) == [1, 1]


@pytest.mark.parametrize(
    "row",
    [
        *("Max,,,-1", "Min,,one,-1", "Sum,,9,", "Mean,,1,-1", "Median,,,0.5", "Total,,1,-1"),
        *("Average,007,,-1", "Student,007,,", ",007,,", ",,,b=-1", "No,Ji-ho,,"),
    ],
)
def test_a_row_that_may_be_a_students_is_listed(row):
    for second in ("Student number", "Given name"):
        grades = graded(JUST_B, f"Surname,{second},variant,b", row, "A,1,1,-1", row)
        assert [mark.line for mark in grades.marks] == [2, 3, 4]


def test_a_whole_class_may_have_one_version():
    assert scores(graded(W_AND_B, "name,version,w,b", "A,2,1 0,-1", "B,2,1 0,0")) == [2, 1]


@extra_columns
@pytest.mark.parametrize(
    ("heading", "part"),
    [("alpha sum", "alpha"), ("alpha check", "alpha"), ("margin width", "margin")],
)
def test_a_doubtful_heading_stops_no_other_part(heading, part):
    with pytest.warns(ef.ExpfamWarning, match=f'--columns.*"{part}={heading}"'):
        grades = graded(asking(THREE, "b", part), f"variant,b,{heading}", "1,-1,2")
    assert (scores(grades), grades.missing) == ([1], (part,))


@extra_columns
def test_questions_that_are_repeated_in_each_row_are_no_header():
    header = "Name,Question 1,Response 1,Question 2,Response 2,Question 3,Response 3"
    rows = [
        f"{name},Your variant?,3,Find the optimal w.,.5 0,Find the optimal b.,-1" for name in "AB"
    ]
    with pytest.raises(ef.InputError, match=r"line 1 has 'Name', 'Question 1'.*--columns"):
        graded(W_AND_B, header, *rows)
    columns = {"variant": "response 1", "theta": 5, "b": "Response 3"}
    assert scores(graded(W_AND_B, header, *rows, columns=columns)) == [2, 2]


def test_each_row_is_read_by_its_own_variant():
    plane = THREE[2].problem
    line = ef.Problem(ef.HardMargin(), [[0], [2]], [-1, 1], intercept=True)
    exam = ef.Exam.of([line, plane], ask=["w", "alpha"])
    header = ",".join(template(exam))
    assert header == "student,variant,w1,w2,alpha1,alpha2,alpha3,alpha4"
    rows = ["A,1,1,,1/2,1/2,,", "B,2,1/2,0,1/8,1/8,,", "C,1,1,0,1/2,1/2,0,1"]
    marks = graded(exam, header, *rows).marks
    assert [(mark.score, mark.undecided) for mark in marks] == [(2, 0), (2, 0), (0, 2)]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("variant=R 1, w = R 2,", [("variant", "R 1"), ("w", "R 2")]),
        ("w=With C=1, find w,b=b, exactly", [("w", "With C=1, find w"), ("b", "b, exactly")]),
        ('w="Find w, b=0",w2=x,b=', [("w", "Find w, b=0"), ("w2", "x"), ("b", "")]),
        ("w=For nu=1, C=2,b=x", [("w", "For nu=1, C=2"), ("b", "x")]),
    ],
)
def test_the_option_columns(text, pairs):
    assert columns_in(text) == pairs


@pytest.fixture
def run():
    ef.write_exam(W_AND_B, "quiz")
    Path("class.csv").write_text('Who,R1,"R2, x=1",R3,R4,R5,R5\nA,3,1/2,0,-1,,\n')
    return lambda *words: CliRunner().invoke(app, ["grade", "quiz", "class.csv", *words])


@extra_columns
def test_columns_on_the_command_line(run):
    for w in ("w=R2, x=1,w=R3", "w2=R3,w1=3"):
        words = "--columns", f"student=Who,variant=R1,{w}", "--columns", "b=R4"
        assert run(*words, "--csv", "marks.csv").exit_code == 0
        (row,) = csv.DictReader(Path("marks.csv").read_text("utf-8-sig").splitlines())
        assert (row["Who"], row["score"]) == ("A", "2")
    for text, message in {
        "alpha=R1": "'alpha', which is no part of this exam. It takes w, b, variant",
        "variant=R1,ww=R3": "'ww' is no part",
        "variant=R9": "no column 'R9'. It has 'Who', 'R1'",
        "variant=R1,b=R1": "twice",
        "variant=R1,b=R5": "columns 6, 7",
        "variant=R1,w2=R3": "from 1, with no gap",
        "R1": "takes pairs",
    }.items():
        assert message in run("--columns", text).stderr


@pytest.mark.parametrize("columns", ["b=R1", {"b": 1.5}, {3: "b"}, {"b": [["x"]]}])
def test_a_wrong_call(columns):
    with pytest.raises(ef.InputError, match="columns"):
        graded(JUST_B, "variant,b", "1,-1", columns=columns)
