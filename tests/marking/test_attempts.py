"""Which rows are one student's, and which of them is kept."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import expfam_cvx as ef
from tests.marking.classroom import JUST_B, extra_columns, graded, scores


def two(header, first, second, *more, **options):
    """The first row is right, and the others are wrong."""
    rows = [f"{first},1,-1", *(f"{row},1,5" for row in (second, *more))]
    return graded(JUST_B, f"{header},variant,b", *rows, **options)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Name", "Ann Lee", "ann  LEE"),
        ("ID,Name", "1,Ann", "2,Ann"),
        ("Response ID,Name", "R_x,Ann", "R_y,Ann"),
        ("ID,Email,Name", "5017,a@example.org,Ann", "8230,A@example.org,Ann"),
        ("Student number,Name", "00123,Zoë De Wit", "00123,zoe dewit"),
        ("Username", "alee", "ALee"),
        ("#,Name", "1,Ann", "2,Ann"),
        ("ID", "77", "77"),
        ("E-Mail-Adresse", "a@example.org", "a@example.org"),
        ("Email,Name", "anonymous,Ann", "anonymous,Ann"),
    ],
)
def test_one_student(header, first, second):
    assert "Line 2 has the same" in two(header, first, second).marks[1].note
    assert [mark.line for mark in two(header, first, second, keep="last").marks] == [3]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Name,Email", "Ann,a@example.org", "Ann,b@example.org"),
        ("Name,Student number", "Ann,1", "Ann,2"),
        ("Name,ID", "Ann,001", "Ann,002"),
        ("Email,Name", "anonymous,Ann", "anonymous,Bo"),
        ("Email,Name", "anonymous,", "anonymous,"),
        ("First name,Surname", "Ann,Lee", "Bo,Lee"),
        ("Student number", "forgot", "forgot"),
        ("Student number", "000", "000"),
        ("Candidate,Tutor", "A17,t@example.org", "B22,t@example.org"),
        ("Name,Tutor email", "Ann Lee,t@example.org", "Bo Lee,t@example.org"),
        ("Name,Lab partner's email", "Ann Lee,t@example.org", "Bo Lee,t@example.org"),
        ("Name,School ID", "Ann Lee,77", "Bo Lee,77"),
    ],
)
@extra_columns
def test_two_students(header, first, second):
    grades = two(header, first, second, keep="last")
    assert (scores(grades), "Line" in grades.marks[1].note) == ([1, 0], False)
    assert len(set(grades.write_feedback("pages").values())) == 2


@extra_columns
@pytest.mark.parametrize(
    ("header", "first", "second", "note"),
    [
        ("Name,ID", "Ann,5017", "Ann,8230", "name, but not the same ID"),
        ("Email,ID", "a@example.org,5017", "a@example.org,8230", "Email, but not the same ID"),
        ("Name,No.", "Ann,20231", "Ann,20238", "name, but not the same No"),
        ("Name,ID number", "Ann Lee,1", "Bo Lee,1", "ID number, but not the same name"),
        ("Name,ID number", "Ann Lee,1", "A. Lee,1", "ID number, but not the same name"),
        ("Name,ID number", "काम,1", "कम,1", "ID number, but not the same name"),
        ("Nom,ID number", "Ann,1", "Bo,1", "ID number, but not the same Nom"),
        ("Login,Email", "a,a@example.org", "a,b@example.org", "Login, but not the same Email"),
        ("Name,Email", "Ann,a@example.org", "Ann,", "name, but not the same Email"),
        ("First name,Last name", "James,Martin", "Martin,James", "name, but written differently"),
        ("Name", "Hùng", "Hưng", "name, but written differently"),
        ("ID number", "0123", "123", "ID number, but written differently"),
        ("Name,Section", "Wei Li,A", "Wei Li,B", "name, but not the same Section"),
        ("Name,Index number", "Li,007", "Li,008", "name, but not the same Index number"),
        ("Name,R number", "Li,007", "Li,008", "name, but not the same R number"),
        ("Name,", "Li,007", "Li,008", "name, but not the same column 2"),
        ("Name,DOB", "Li,2004-05-01 0:00", "Li,2005-01-02 0:00", "name, but not the same DOB"),
    ],
)
def test_in_doubt_both_rows_stay(header, first, second, note):
    with pytest.warns(ef.ExpfamWarning, match="not certain .* on line 3"):
        grades = two(header, first, second, keep="last")
    assert scores(grades) == [1, 0]
    assert grades.marks[1].note.endswith(f"Line 2 has the same {note}.")
    assert len(set(grades.write_feedback("pages").values())) == 2


def test_naming_a_column_merges_no_two_names_and_no_namesakes_pages():
    grades = two("Nummer,Name", "1,Ann Lee", "1,Bo Lee", columns={"student": "Nummer"})
    assert grades.marks[1].note.endswith("same Nummer, but not the same name.")
    grades = two("Nom", "Ann", "Ann", columns={"student": "Nom"})
    assert grades.marks[1].note.endswith("same name.")
    assert len(set(grades.write_feedback("pages").values())) == 2


@extra_columns
def test_what_is_said_of_an_attempt_tells_no_students_apart():
    header = "Name,State,Time taken,Grade/2.00,Q. 1 /1.00,1.0,Score,Comments,Twice the bias"
    grades = two(header, "A,x,1,1,1,1,1,x,1", "A,y,2,2,2,2,2,y,2", keep="last")
    assert grades.superseded == (2,)
    assert list(grades.to_frame())[-2:] == ["b marks", "Name"]


@extra_columns
@settings(max_examples=40, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Al Li", "Li Al", "AlLi", "Bo Li", ""]),
            st.sampled_from(["7", "07", "8", ""]),
            st.sampled_from(["x", "y", ""]),
        ),
        min_size=1,
        max_size=8,
    )
)
@pytest.mark.filterwarnings("ignore:.*not certain")
def test_no_student_is_ever_dropped(people):
    rows = [f"{','.join(person)},1,-1" for person in people]
    marks = graded(JUST_B, "Name,Student number,Haus,variant,b", *rows, keep="last").marks
    spelled = [(name.replace(" ", ""), *rest) for name, *rest in people]
    assert {spelled[mark.line - 2] for mark in marks} == set(spelled)


@pytest.mark.parametrize("keep", ["latest", "last"])
def test_an_attempt_without_answers_replaces_none(keep):
    rows = ["a,3 March 2026 9:20 AM,1,-1", "a,-,-,-", "b,-,1,", "b,-,1,", "a,4 May 2026 9:00,1,"]
    grades = graded(JUST_B, "Login,Completed,variant,b", *rows, keep=keep)
    assert [(mark.line, mark.score) for mark in grades.marks] == [(2, 1), (5, 0)]
    assert grades.marks[0].note == "Left out for having no answer at all: lines 3, 6."


@pytest.mark.parametrize(
    ("rows", "student", "kept"),
    [
        (("Name,ID", "Ann,5017", "Ann,8230"), "ID", 2),
        (("Email,Mood", "a@example.org,good", "a@example.org,bad"), "Email", 1),
        (("Name,ID", "Ann,1", "Ann,2"), "ID", 2),
        (("Nummer,Section", "123,A", "123,B"), "Nummer", 1),
        (("Name,Email", "Ann,a@example.org", "Ann,b@example.org"), "Name", 2),
        (("Vorname,Nachname", "Ann,Lee", "Bo,Lee"), ["Vorname", "Nachname"], 2),
    ],
)
@extra_columns
def test_the_lecturer_says_what_tells_students_apart(rows, student, kept):
    assert len(two(*rows, keep="last", columns={"student": student}).marks) == kept


def test_a_name_alone_with_two_variants_may_be_two_students():
    with pytest.warns(ef.ExpfamWarning):
        assert scores(graded(JUST_B, "name,variant,b", "A,1,-1", "A,2,-1", keep="last")) == [1, 1]


@pytest.mark.parametrize(
    ("header", "later", "earlier"),
    [
        ("Timestamp", "2026-02-01 09:00", "2026-01-02 10:00"),
        ("Timestamp", "2026/02/01 1:00:00 PM GMT+1", "2026/01/02 9:00:00 AM GMT+1"),
        ("Timestamp", "2026/10/25 2:10:00 AM GMT+1", "2026/10/25 2:50:00 AM GMT+2"),
        ("Timestamp", "5/1/2026 10:00:00 EST", "5/1/2026 9:20:00 EST"),
        ("Timestamp", "1/2/2026 9:00", "31/1/2026 9:00"),
        ("Timestamp", "2/1/2026 9:00", "1/31/2026 9:00"),
        ("Zeitstempel", "01.02.2026 09:00", "02.01.2026 09:00"),
        ("Completed", "2 May 2026 1:05 PM", "30 April 2026 9:00 AM"),
        ("Timestamp", "46024.5", "46024.25"),
        ("ID,Submitted", "1,2026-01-02 10:00", "2,2026-01-02 09:00"),
        ("Start time,End time", "2026-01-02 8:00,2026-01-02 11:00", "2026-01-02 9:00,2026-01-02"),
        ("Timestamp,Attempt", "2026-01-02 10:00,2", "2026-01-02 10:00,1"),
        ("ID", "10", "9"),
    ],
)
def test_the_latest_is_not_known_by_the_files_order(header, later, earlier):
    grades = two(f"Name,{header}", f"A,{later}", f"A,{earlier}", keep="latest")
    assert (scores(grades), grades.superseded) == ([1], (3,))
    assert grades.marks[0].note.endswith("it replaces line 3.")


def test_other_rows_show_whether_the_day_comes_first():
    rows = "Name,Timestamp", "A,1/2/2026 9:00", "A,2/1/2026 9:00"
    assert two(*rows, "B,13/1/2026 9:00", keep="latest").superseded == (3,)
    assert two(*rows, "B,1/13/2026 9:00", keep="latest").superseded == (2,)
    with pytest.raises(ef.InputError, match="more than one order"):
        two(*rows, keep="latest")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (("Name", "A", "A"), "nothing in the file says.*--keep last"),
        (("Name,Timestamp", "A,2026-01-02 9:00", "A,2026-01-02 9:00"), "nothing in the file"),
        (("ID,Name,Timestamp", "1,A,2026-01-02 9:00", "2,A,-"), "cannot be read"),
        (("Name,Timestamp", "A,2026-01-02 9:00 IST", "A,2026-01-02 8:00 EST"), "cannot be read"),
        (("ID,Name,Time", "1,A,23:50", "2,A,0:10"), "cannot be read"),
        (("Section", "x", "x"), "says who each student is"),
    ],
)
def test_a_latest_that_cannot_be_known_is_refused(rows, message):
    with pytest.raises(ef.InputError, match=message):
        two(*rows, keep="latest")


def test_the_lecturer_names_the_column_of_times():
    assert scores(two("Name,Try", "A,2", "A,1", keep="latest", columns={"time": "Try"})) == [1]
    with pytest.raises(ef.InputError, match="keep must be"):
        two("Name", "A", "A", keep="best")
