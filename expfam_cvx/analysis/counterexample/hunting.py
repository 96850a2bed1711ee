"""Search small data for a difference between two formulations, and shrink what is found.

The very smallest data sets come first, then extreme and random ones. One that shows a difference
loses what points and features it can, and the tries that are left go to data sets with fewer still.
Last, the best has its numbers lowered, for as long as any single step keeps the difference. Every
limit is a count, so a seed always gives the same answer.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from inspect import signature
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import as_generator, check_count, check_number, counted
from expfam_cvx._support.warning import muted_libraries, quietly
from expfam_cvx.analysis.compare.ridge import MOST_FOR_A_RIDGE, RIDGE
from expfam_cvx.analysis.compare.unreadable import cause_of
from expfam_cvx.analysis.counterexample import disputes, excuses
from expfam_cvx.analysis.counterexample.sides import UNATTAINED, Optimum, Side
from expfam_cvx.analysis.counterexample.small_data import (
    NEAR_SCALES,
    NOVELTY,
    REGRESSION,
    SCALES,
    Data,
    drawn,
    extremes,
    is_whole,
    steps_down,
    tiniest,
    with_less,
)
from expfam_cvx.errors import ExpfamError, InputError, NotCertifiedError
from expfam_cvx.kernels import Joint, Linear, as_kernel
from expfam_cvx.kernels.kernel import KernelLike
from expfam_cvx.objectives import LeastSquares, Objective, OneClass, SoftMargin, Writer, Written
from expfam_cvx.problem import Problem

By = Literal["value", "classifier"]
Minimal = Literal["overall", "locally", "undecided", "unfinished"]

WORK = 500
"""The default tries are this over the cost of one. It was tuned to take 2 to 7 seconds."""
COST_OF_A_STATEMENT = 4
"""In solves of a built-in objective, which cvxpy need not compile."""
COST_IN_FLOATS = 1.25
"""A certificate costs so much more than a proof in fractions."""
CHEAP_CLASSES = 2.5
"""Beyond this, the cost grows with the square of the number of classes, as the margins do."""
LEAST_TRIES = 10
TRIES_OF_A_FAILURE = 4
"""A solve with no certificate, or with cones and no optimum, has run every solver: so many more."""
TINY_ONE_IN = 3
"""The tiniest data sets get one try in so many. They show most slips, but none of scale."""
N_PROBES = 3
"""The first random data sets tell how y is read, and how large a value is."""
MOST_DRAWS = 20
"""For each try, so many data sets may be drawn and passed over."""

EXCUSED = "They differ, but by no more than {} can cause with such large numbers."


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(Tabular):
    """What `counterexample` finds. Its truth value is `found`, and False proves nothing."""

    names: tuple[str, str]
    by: By
    tolerance: float | None
    """None stands for the customary ridge, where one side may have it."""
    tried: int
    """The data sets on which both were run, those of the shrinking included."""
    without_optimum: int
    """Those on which neither has an optimum."""
    within_tolerance: int
    """Those on which the values are proved to differ, but by too little."""
    undecided: Mapping[str, int]
    """Those on which nothing could be proved, by the reason."""
    _may_have_a_ridge: bool
    _seen: tuple[Data, ...]
    _setting: Problem
    """The data that were found; or else any that were tried."""
    X: Indices | None = None
    y: Indices | None = None
    sample_weight: Indices | None = None
    """None unless a weight is other than 1."""
    a: Optimum | None = None
    b: Optimum | None = None
    point: Floats | None = None
    """Where classifiers differ, a point at which all optima of `a` disagree with all of `b`."""
    predictions: tuple[Any, ...] | None = None
    """Those of `a` and of `b` at that point."""
    minimal: Minimal | None = None
    """Whether all smaller data were cleared, or all that are one step smaller, or why not."""
    _wants_intercept: bool = False
    """Whether the user's statement seems to have an intercept that the search was not told of."""

    @property
    def found(self) -> bool:
        return self.X is not None

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        outcome = f"none found in {counted(self.tried, 'data set')}"
        if self.X is not None:
            outcome = f"they differ on {counted(len(self.X), 'point')}"
        return f"<Counterexample to {' and '.join(self.names)}: {outcome}>"


def counterexample(
    a: Objective | Writer,
    b: Objective | Writer,
    *,
    classes: int = 2,
    kernel: KernelLike | Joint = Linear(),  # noqa: B008 (kernels are immutable)
    intercept: bool = False,
    seed: Any = 0,
    by: By = "value",
    weights: bool = False,
    where: Callable[[Indices, Indices | None], bool] | None = None,
    tolerance: float | None = None,
    tries: int | None = None,
) -> Counterexample:
    """Search small whole-number data for a proved difference between two formulations.

    Args:
        a, b: objectives, or functions from a `Model` to a primal or a dual `Program`.
        classes: how many there are. Regression and novelty are told from the objectives, but two
            functions need 1 for novelty.
        by: what must differ: the optimal "value", or the "classifier".
        weights: give the points whole weights too.
        where: try only the data for which `where(X, y)` is true.
        tolerance: values that differ by no more than this share count as equal. By default, what
            a ridge of 1e-8 in a statement of yours can account for, as in `compare`.
        tries: how many data sets to search. Shrinking may take as many again. By default, what
            takes a few seconds.
    """
    sides = _sides(a, b)
    check_count("classes", classes)
    if tolerance is not None:
        check_number("tolerance", tolerance, least=0)
    if by not in ("value", "classifier"):
        raise InputError(f'by must be "value" or "classifier", not {by!r}.')
    if not isinstance(weights, bool | np.bool_):
        raise InputError(f"weights must be True or False, not {weights!r}.")
    if where is not None and not callable(where):
        raise InputError(f"where must be a function of X and y, not {where!r}.")
    base = Linear() if isinstance(kernel, Joint) else as_kernel(kernel)
    if base.is_precomputed:
        raise InputError("The search makes its own points, so the kernel cannot be precomputed.")
    if tries is None:
        cost: float = sum(1 if side.is_built_in else COST_OF_A_STATEMENT for side in sides)
        cost += by == "classifier"
        cost *= 1 if base.is_rational else COST_IN_FLOATS
        tries = max(LEAST_TRIES, int(WORK / cost / max(1, classes / CHEAP_CLASSES) ** 2))
    check_count("tries", tries)
    random = as_generator(seed)
    with quietly(), muted_libraries():
        task = _task(sides, classes, kernel)
        has_classes = task not in (NOVELTY, REGRESSION)
        if (task == NOVELTY and intercept) or (isinstance(kernel, Joint) and not has_classes):
            stray = "joint kernel" if isinstance(kernel, Joint) else "intercept"
            raise InputError(f"These two have no classes, and take no {stray}. Leave it out.")
        hunt = _Hunt(sides, {"kernel": kernel, "intercept": intercept}, by, tolerance, where, tries)
        scales = NEAR_SCALES if base.is_strictly_pd else SCALES
        tiny = tiniest(task, tries // TINY_ONE_IN)
        return hunt.run(tiny, drawn(task, bool(weights), random, scales))


class _Finding(NamedTuple):
    data: Data
    a: Optimum
    b: Optimum
    dispute: disputes.Dispute | None = None


@dataclass
class _Hunt:
    sides: tuple[Side, Side]
    options: dict[str, Any]
    by: By
    tolerance: float | None
    where: Callable[..., bool] | None
    tries: int
    unit: float = 1
    """A value near 0 is held against this, since a ridge changes it by any share of itself."""
    spent: int = 0
    seen: dict[Any, Data] = field(default_factory=dict)
    undecided: dict[Any, str] = field(default_factory=dict)
    """Both are by `Data.sort_key`."""
    counts: Counter[str] = field(default_factory=Counter)

    def run(self, tiny: list[Data], endless: Iterator[Data]) -> Counterexample:
        probes = list(islice(endless, N_PROBES))
        setting = self._setting(probes[0])  # options that suit no data are refused here
        self.unit = min(1, max(map(self._size_of_values, probes))) or 1
        draws = chain(probes, islice(endless, MOST_DRAWS * self.tries))
        by_turns = zip(extremes(probes[0].classes), draws, strict=False)
        pending: Iterator[Data] = chain(tiny, *by_turns, draws)
        best = None
        while found := self._first(pending, self.tries):
            best = self._shrunk(found, with_less)
            pending = _of_lesser_shape(pending, best.data)
        if best is None:
            self._require_a_verdict()
            return self._result(setting)
        best = self._shrunk(best, steps_down)
        data, a, b, dispute = best
        return self._result(
            self._setting(data),
            X=frozen(data.X),
            y=None if data.y is None else frozen(data.y),
            sample_weight=frozen(data.weights) if data.weights.max() > 1 else None,
            a=a,
            b=b,
            minimal=self._minimal(data, tiny),
            _wants_intercept=self._wants_intercept(best, probes),
            **(dispute._asdict() if dispute else {}),
        )

    def _first(self, candidates: Iterable[Data], limit: int) -> _Finding | None:
        """The first that shows a difference, unless so many have been tried by then."""
        for data in candidates:
            if self.spent >= limit:
                break
            if self._is_untried(data):
                self.seen[data.sort_key] = data
                self.spent += 1
                if found := self._difference(data):
                    return found
        return None

    def _is_untried(self, data: Data) -> bool:
        return data.sort_key not in self.seen and (not self.where or self.where(data.X, data.y))

    def _minimal(self, data: Data, tiny: list[Data]) -> Minimal:
        """An undecided data set may differ too, so it clears nothing."""
        if data.sort_key <= tiny[-1].sort_key and not self._shortfall(_smaller(tiny, data)):
            return "overall"
        return self._shortfall(_smaller(steps_down(data), data)) or "locally"

    def _shortfall(self, smaller: list[Data]) -> Minimal | None:
        if any(map(self._is_untried, smaller)):
            return "unfinished"
        return "undecided" if any(each.sort_key in self.undecided for each in smaller) else None

    def _wants_intercept(self, found: _Finding, probes: list[Data]) -> bool:
        """Whether an intercept clears these data, and a few others show nothing either."""
        if self.options["intercept"] or found.data.classes == NOVELTY or not self._may_have_a_ridge:
            return False
        options = self.options | {"intercept": True}
        other = replace(self, options=options, undecided={}, counts=Counter())
        if other._difference(found.data) or other.undecided:
            return False
        return not any(map(other._difference, probes))

    @property
    def _may_have_a_ridge(self) -> bool:
        return any(side.may_have_a_ridge for side in self.sides)

    def _shrunk(self, found: _Finding, steps_of: Callable[[Data], list[Data]]) -> _Finding:
        """A step that worked is tried again first, and the bold ones that failed come last."""
        start = 0
        while True:
            data = found.data
            steps = steps_of(data)
            in_turn = steps[start:] + steps[:start]
            if not (better := self._first(_smaller(in_turn, data), 2 * self.tries)):
                return found
            start = steps.index(better.data) if better.data.X.shape == data.X.shape else 0
            found = better

    def _difference(self, data: Data) -> _Finding | None:
        setting = self._setting(data)
        optima = []
        for side in self.sides:
            try:
                optima.append(side.optimum(setting, must_predict=self.by == "classifier"))
                if optima[-1].reason == UNATTAINED and not side.is_built_in:
                    self.spent += TRIES_OF_A_FAILURE
                if self.by == "classifier":
                    disputes.require_predictions(optima[-1], setting)
            except NotCertifiedError:
                self.spent += TRIES_OF_A_FAILURE
                self.undecided[data.sort_key] = f"In {side.name}: No answer could be certified."
                return None
            except Exception as error:  # a statement is the user's code, and may raise anything
                self.undecided[data.sort_key] = f"In {side.name}: {cause_of(error)}"
                return None
        try:
            return self._judged(_Finding(data, *optima), setting)  # type: ignore[arg-type]
        except ExpfamError as error:
            self.undecided[data.sort_key] = str(error)
            return None

    def _judged(self, found: _Finding, setting: Problem) -> _Finding | None:
        _, a, b, _ = found
        size = disputes.size_of(a, b, self.unit)
        if disputes.has_one_optimum(a, b):
            # A value that is all a ridge's doing is less than twice what the ridge accounts for.
            self._require_no_excuse(found, setting, size / 2)
            return found
        if a.value is None:
            self.counts["without_optimum"] += 1
            return None
        if self.by == "classifier":
            if not (dispute := disputes.dispute(a, b, self.unit)):
                return None
            self.spent += max(found.data.classes - 1, 1)  # its proof solved both, for each rival
            self._require_no_excuse(found, setting, disputes.CLEAR * size)
            return found._replace(dispute=dispute)
        if not (gap := disputes.gap_between(a, b, self.unit)):
            return None
        allowed = (self.tolerance or 0) * size
        if self._ridge:
            allowed = min(self._ridge * excuses.sensitivity(a, b), MOST_FOR_A_RIDGE * size)
        if gap <= allowed:
            self.counts["within_tolerance"] += 1
            return None
        self._require_no_excuse(found, setting, gap - (self.tolerance or 0) * size)
        return found

    def _require_no_excuse(self, found: _Finding, setting: Problem, amount: float) -> None:
        """Raise `NotCertifiedError` if rounding, or the ridge, can move a value by so much."""
        rounding = excuses.rounding(setting, found.a, found.b)
        ridge = self._ridge + rounding
        if ridge and amount <= ridge * excuses.sensitivity(found.a, found.b):
            cause = "rounding" if rounding > self._ridge else f"a ridge of {RIDGE:g}"
            raise NotCertifiedError(EXCUSED.format(cause))

    @property
    def _ridge(self) -> float:
        """The one that is no difference."""
        return RIDGE if self.tolerance is None and self._may_have_a_ridge else 0.0

    def _size_of_values(self, data: Data) -> float:
        """The size that both are proved to have, or 0."""
        with suppress(Exception):  # the search will count it
            bounds: Any = [side.optimum(self._setting(data)).bounds for side in self.sides]
            return float(min(max(low, -high, 0) for low, high in bounds))
        return 0

    def _setting(self, data: Data) -> Problem:
        return _problem(data, **self.options)

    def _require_a_verdict(self) -> None:
        if not self.seen:
            raise InputError("where= is true of none of the data sets that were drawn. Loosen it.")
        if len(self.undecided) == len(self.seen):
            reason = Counter(self.undecided.values()).most_common(1)[0][0]
            tried = counted(len(self.seen), "data set")
            raise InputError(f"The two could be compared on none of {tried}. {reason}")

    def _result(self, setting: Problem, **found: Any) -> Counterexample:
        return Counterexample(
            names=(self.sides[0].name, self.sides[1].name),
            by=self.by,
            tolerance=self.tolerance,
            tried=len(self.seen),
            without_optimum=self.counts["without_optimum"],
            within_tolerance=self.counts["within_tolerance"],
            undecided=dict(Counter(self.undecided.values()).most_common()),
            _may_have_a_ridge=self._may_have_a_ridge,
            _seen=tuple(self.seen.values()),
            _setting=setting,
            **found,
        )


def _smaller(candidates: list[Data], data: Data) -> list[Data]:
    return [each for each in candidates if is_whole(each) and each.sort_key < data.sort_key]


def _of_lesser_shape(candidates: Iterable[Data], data: Data) -> Iterator[Data]:
    """Those with fewer points, or as many and fewer features."""
    is_least = data.X.shape == (max(data.classes, 1), 1)
    return (each for each in (() if is_least else candidates) if each.X.shape < data.X.shape)


def _problem(data: Data, objective: Any = None, **options: Any) -> Problem:
    """The default objective only says how y is read. A statement finds the points in `extra`."""
    reading_y = {REGRESSION: LeastSquares(), NOVELTY: OneClass()}.get(data.classes, SoftMargin())
    options |= {"sample_weight": data.weights, "extra": {"X": data.X.astype(float)}}
    return Problem(objective or reading_y, data.X, data.y, **options)


def _sides(a: Any, b: Any) -> tuple[Side, Side]:
    names = []
    for letter, given in (("a", a), ("b", b)):
        if isinstance(given, type) or not (isinstance(given, Objective) or callable(given)):
            raise InputError(
                f"{letter} must be an objective like SoftMargin(C=1), or a function from a Model "
                f"to a Program, which can be run on any data; not {given!r:.80}."
            )
        if not isinstance(given, Objective):
            _require_model(letter, given)
        name = repr(given if isinstance(given, Objective) else Written(given))
        if isinstance(owner := getattr(given, "__self__", None), Objective):
            name = f"{owner!r}.{name}"
        names.append(f"statement {letter}" if name.startswith("<") else name)
    if names[0] == names[1]:
        names = [f"{names[0]} (a)", f"{names[1]} (b)"]
    return Side(a, names[0]), Side(b, names[1])


def _require_model(letter: str, write: Writer) -> None:
    try:
        signature(write).bind(None)
    except TypeError:
        raise InputError(
            f"{letter} must take one argument, a Model. For a function of X and y, pass "
            'lambda model: function(model.extra["X"], model.y), or model.targets in a regression.'
        ) from None


def _task(sides: tuple[Side, Side], classes: int, kernel: Any) -> int:
    """The number of classes, or `REGRESSION` or `NOVELTY`."""
    nouns = {REGRESSION: "real targets", NOVELTY: "no y"}
    first, second = (_own_task(side, max(classes, 2), kernel) for side in sides)
    known = {first, second} - {None}
    if len(known) > 1 or (REGRESSION in known and None in (first, second)):
        reads = [
            f"{side.name} takes {'no model.targets' if own is None else nouns.get(own, 'labels')}"
            for side, own in zip(sides, (first, second), strict=True)
        ]
        raise InputError(f"{reads[0]}, and {reads[1]}, so no data set suits both.")
    task = known.pop() if known else classes
    assert task is not None
    if classes not in (2, task):
        noun = nouns.get(task, "labels, of two classes or more")
        raise InputError(f"classes={classes} does not apply: these take {noun}.")
    return task


def _own_task(side: Side, classes: int, kernel: Any) -> int | None:
    """None for a function that reads no targets, which suits classes and novelty alike."""
    owner = getattr(side.given, "__self__", side.given)
    if isinstance(owner, Objective):
        return REGRESSION if owner.regression else classes if owner.labelled else NOVELTY
    for data in islice(drawn(REGRESSION, False, np.random.default_rng(0)), MOST_DRAWS):
        with suppress(InputError):  # targets are no labels
            if _problem(data, side.write, kernel=kernel).objective.regression:
                return REGRESSION
    return None
