"""The marks of a class."""

from collections import Counter
from statistics import mean

from expfam_cvx._support.inputs import named
from expfam_cvx.course.grades import Grades
from expfam_cvx.report.document import Document, Facts, Table, describe


@describe.register
def _grades(grades: Grades) -> Document:
    marks = grades.marks
    parts = grades.parts
    out_of = len(parts)
    scores = [mark.score for mark in marks if mark.score is not None]
    facts = {"marked": f"{len(scores):,} of {len(marks):,} rows"}
    if scores:
        facts["scores"] = f"mean {mean(scores):.3g} of {out_of}; {scores.count(out_of):,} full"
    if slips := Counter(slip for mark in marks for slip in mark.slips):
        facts["slips"] = ", ".join(f"{slip} ({count})" for slip, count in slips.most_common())
    if lines := [mark.line for mark in marks if mark.score is None]:
        facts["unreadable"] = named("line", lines)
    columns = {
        "line": [mark.line for mark in marks],
        "student": [mark.student for mark in marks],
        "variant": [mark.variant for mark in marks],
        **{part: [mark.parts[part].replace("unreadable", "?") for mark in marks] for part in parts},
        "score": [mark.score for mark in marks],
        "note": [mark.note for mark in marks],
    }
    return [Facts(facts), Table(columns)]
