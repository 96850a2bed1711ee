"""Which rows are one student's, and which of them is kept."""

import pytest

import expfam_cvx as ef
from tests.marking.classroom import JUST_B, graded, scores


def two(header, first, second, *more, **options):
    """The first row is right, and the others are wrong."""
    rows = [f"{first},1,-1", *(f"{row},1,5" for row in (second, *more))]
    return graded(JUST_B, f"{header},variant,b", *rows, **options)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Name", "Ann Lee", "lee  ANN"),
        ("ID,Name", "1,Ann", "2,Ann"),
        ("Response ID,Name", "R_x,Ann", "R_y,Ann"),
        ("ID,Email,Name", "5017,a@example.org,Ann", "8230,A@example.org,Ann"),
        ("Student number,Name", "00123,Ann Lee", "123,A. Lee"),
        ("ID", "77", "77"),
        ("Adresse", "a@example.org", "a@example.org"),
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
    ],
)
def test_two_students(header, first, second):
    grades = two(header, first, second, keep="last")
    assert (scores(grades), "Line" in grades.marks[1].note) == ([1, 0], False)


@pytest.mark.parametrize(
    ("header", "first", "second", "differs"),
    [
        ("Name,ID", "Ann,5017", "Ann,8230", "ID"),
        ("Name,Student number", "Ann,123", "Bo,123", "name"),
        ("Student number,Email", "123,a@example.org", "123,b@example.org", "Email"),
        ("Name,Email", "Ann,a@example.org", "Ann,", "Email"),
    ],
)
def test_in_doubt_both_rows_stay(header, first, second, differs):
    with pytest.warns(ef.ExpfamWarning, match="not certain whether line 3"):
        grades = two(header, first, second, keep="last")
    assert scores(grades) == [1, 0]
    assert grades.marks[1].note.endswith(f"but not the same {differs}.")


@pytest.mark.parametrize(
    ("rows", "student", "kept"),
    [
        (("Name,ID", "Ann,5017", "Ann,8230"), "Name", 1),
        (("Name,ID", "Ann,1", "Ann,2"), "ID", 2),
        (("Nummer,Email", "123,a@example.org", "123,b@example.org"), "Nummer", 1),
        (("Name,Email", "Ann,a@example.org", "Ann,b@example.org"), "Name", 2),
        (("Vorname,Nachname", "Ann,Lee", "Bo,Lee"), ["Vorname", "Nachname"], 2),
    ],
)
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
