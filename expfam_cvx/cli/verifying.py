"""The verify command."""

import os
import re
import unicodedata
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import expfam_cvx as ef
from expfam_cvx.cli.options import ProblemOptions, option
from expfam_cvx.cli.output import OutputOptions, exit_unless, mention_intercept
from expfam_cvx.cli.picture_options import PointOptions
from expfam_cvx.cli.typer_adapter import flag


def _numbers_option(text: str) -> Any:
    return option("Answer", text, metavar="NUMBERS")


@dataclass(frozen=True)
class AnswerOptions:
    dual_alpha: Annotated[
        str | None,
        _numbers_option("The multipliers, as in 0,5/27,0.5, with ; between rows; or their file."),
    ] = None
    theta: Annotated[str | None, _numbers_option("The weights of explicit features.")] = None
    stated_intercept: Annotated[
        str | None, _numbers_option("The answer's intercept. Default: it is inferred.")
    ] = None
    stated_rho: Annotated[str | None, _numbers_option("The answer's rho, under nu.")] = None
    radius: Annotated[str | None, _numbers_option("That of an enclosing ball.")] = None
    stated_slacks: Annotated[str | None, _numbers_option("The slack of each point.")] = None
    support: Annotated[
        str | None, _numbers_option("The support vectors: points as in x2,x3, or rows from 0.")
    ] = None
    geometric_margin: Annotated[
        str | None, _numbers_option("The distance from the boundary to the margin.")
    ] = None
    at: Annotated[str | None, _numbers_option("A new point, with ; between several.")] = None
    score: Annotated[str | None, _numbers_option("The score at that point.")] = None
    prediction: Annotated[
        str | None, option("Answer", "The label or the value there, with ; between several.")
    ] = None
    leave_one_out_error: Annotated[
        str | None, _numbers_option("The share of mistakes, or the mean squared residual.")
    ] = None
    removable: Annotated[
        str | None,
        _numbers_option("The points that can each go, as for --support; or none."),
    ] = None
    model: Annotated[
        Path | None, option("Answer", "A file from solve --save --with-data.", metavar="FILE")
    ] = None
    decimals: Annotated[
        int | None, option("Answer", "The places to which the numbers are rounded.")
    ] = None

    def parts(self, problem: "ef.Problem") -> dict[str, Any]:
        given = {name: text for name, text in vars(self).items() if isinstance(text, str)}
        if not given and self.model is None:
            raise ef.InputError(
                "There is nothing to verify. Give any part of an answer, such as --dual-alpha, "
                "--theta, --stated-intercept or --support; or --model."
            )
        if (self.at is None) != (self.score is None and self.prediction is None):
            raise ef.InputError("--score and --prediction go with --at. Give both or none.")
        return {
            name.removeprefix("stated_"): _part(problem, name, text) for name, text in given.items()
        }


def verify(
    problem: ProblemOptions, answer: AnswerOptions, picture: PointOptions, output: OutputOptions
) -> None:
    """Say whether an answer is optimal, and if not, why. The exit status is then 3."""
    built = problem.build()
    parts = answer.parts(built)
    solution = None if answer.model is None else ef.load(answer.model)
    try:
        verdict = ef.verify(built, solution, **parts, decimals=answer.decimals)
    except ef.InputError as error:
        error.args = (_with_options(str(error)),)
        raise
    reason = verdict.reason.replace("decimals=", "--decimals ")
    verdict = replace(verdict, reason=reason, _is_command=True)
    picture.draw(verdict)
    output.show(verdict)
    mention_intercept(verdict)
    exit_unless(verdict.optimal)


def _with_options(message: str) -> str:
    """An error of `ef.verify` opens with an argument's name, or asks for one."""
    flags = {each.name.removeprefix("stated_"): flag(each.name) for each in fields(AnswerOptions)}
    pattern = rf"(^|Give |given as )({'|'.join(flags)})\b"
    return re.sub(pattern, lambda found: found[1] + flags[found[2]], message)


def _part(problem: "ef.Problem", name: str, text: str) -> Any:
    """What `ef.verify` takes, from an option's text or the file that it names."""
    from expfam_cvx.analysis.verify.number_parser import read_numbers

    if name == "prediction" and not problem.objective.regression:
        is_one = problem.classes is not None and text in problem.classes.tolist()
        return [text] if is_one else [label.strip() for label in text.split(";")]
    try:
        if os.path.isfile(text):
            text = Path(text).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ef.InputError(f"The file of {flag(name)} cannot be read: {error}.") from None
    if name in ("support", "removable") and re.search("x|none", text.lower()):
        return _rows_of_points(name, text, len(problem.data))
    if name == "at" and problem.preprocessing and problem.preprocessing.categories:
        points = re.split("[;\n]", text.strip())
        return [[cell.strip() for cell in point.split(",")] for point in points]
    try:
        return read_numbers("It", text)
    except ef.InputError as error:
        raise ef.InputError(f"{flag(name)} takes numbers, or a file of them. {error}") from None


def _rows_of_points(name: str, text: str, count: int) -> list[int]:
    """The points x1, x2 and so on are the rows from 0."""
    rows = {f"x{row + 1}": row for row in range(count)}
    points = re.findall(r"[^\s,;]+", unicodedata.normalize("NFKC", text).lower())
    if points == ["none"]:
        return []
    if strays := [point for point in points if point not in rows]:
        raise ef.InputError(
            f"{flag(name)} has {strays[0]!r:.40}, but the points are x1 to x{count}."
        )
    return [rows[point] for point in points]
