"""Problems that can be solved by hand, made to order."""

from expfam_cvx.course.exercises.exam import Exam
from expfam_cvx.course.exercises.exercise import Exercise
from expfam_cvx.course.exercises.search import exercises

__all__ = ["Exam", "Exercise", "exercises"]
