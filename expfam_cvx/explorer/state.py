"""What a page may say. It is all data, and all of it is bounded."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from expfam_cvx.errors import InputError
from expfam_cvx.problem.notation import TEXTBOOK

NOTATION = TEXTBOOK
"""That of the page, and of all that is saved from it."""
MOST_POINTS = 600
MOST_CLASSES = 5
MOST_CHARACTERS = 200
LONGEST_NAME = 60
"""A user's name for a feature or an objective is cut to this many characters."""
MOST_BYTES = 100_000
MOST_SECONDS = 10
LARGEST = 1e15
"""Of a coordinate or a whole label. Beyond this, JavaScript's numbers are no longer whole."""


def _is_box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if not (box[0] < box[2] and box[1] < box[3]):
        raise ValueError("a box must have a width and a height")
    return box


Text = Annotated[str, Field(max_length=MOST_CHARACTERS)]
Coordinate = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Box = Annotated[tuple[Coordinate, Coordinate, Coordinate, Coordinate], AfterValidator(_is_box)]
"""Left, bottom, right and top."""
ClassNumber = Annotated[int, Field(ge=0, lt=MOST_CLASSES)]
Point = tuple[Coordinate, Coordinate, ClassNumber, Annotated[Coordinate, Field(gt=0)]]
"""Across, up, the place of its label in `classes`, and its weight. A regression's target is up."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Pick(Record):
    """One of the objectives or kernels on offer, with its parameters as they were typed."""

    name: Text
    parameters: dict[Text, Text] = {}


class Setting(Record):
    """What one panel solves."""

    objective: Pick
    kernel: Pick = Pick(name="linear")
    intercept: bool = True
    per_class: bool = False
    """Whether even two classes have a weight vector each."""


class State(Record):
    points: Annotated[list[Point], Field(max_length=MOST_POINTS)]
    settings: Annotated[list[Setting], Field(min_length=1, max_length=2)]
    classes: list[Text] | list[int] = ["A", "B", "C", "D", "E"]
    axes: tuple[Text, Text] = ("x₁", "x₂")
    view: Box | None = (-4.5, -3.5, 4.5, 3.5)
    """What must be seen. None leaves it to the page, which fits it around the points."""
    snap: Annotated[Coordinate, Field(ge=0)] = 0
    """The grid's step, or 0 if points move freely."""
    note: Annotated[str, Field(max_length=5 * MOST_CHARACTERS)] = ""

    @model_validator(mode="after")
    def _has_its_classes(self) -> Self:
        if not len(set(self.classes)) == len(self.classes) == MOST_CLASSES:
            raise ValueError(f"there must be {MOST_CLASSES} different names for classes")
        return self


class Request(Record):
    want: Literal["opening", "sketch", "answer", "csv", "python", "markdown", "latex"]
    """A sketch is what a drag needs. An answer adds the ranges and the fractions."""
    state: State | None = None
    window: Box = (-5, -5, 5, 5)
    """What the page shows, which is the state's view widened to the shape of a panel."""
    page: Text = ""
    """Who asks. A page's new request ends the work on its last answer."""


def read_request(text: str | bytes) -> Request:
    if len(text) > MOST_BYTES:
        raise InputError(f"A request may have at most {MOST_BYTES:,} bytes.")
    try:
        return Request.model_validate_json(text)
    except ValidationError as error:
        raise refusal(error) from None


def out_of_time(seconds: float) -> str:
    return f"The time limit of {seconds:g} s ran out."


def refusal(error: ValidationError) -> InputError:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"])) or "the request"
    return InputError(f"The explorer cannot take {place}. {first['msg']}.")
