"""A problem: an objective, data and a kernel, checked once and never changed."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeGuard, TypeVar

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels, frozen
from expfam_cvx._support.display import Displayed
from expfam_cvx._support.inputs import (
    as_labels,
    as_table,
    as_weights,
    column_names,
    listing,
)
from expfam_cvx._support.limits import within_memory
from expfam_cvx._support.named import Named
from expfam_cvx._support.sparse import Table, are_equal, dense, is_sparse, is_worth_keeping
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Sample, training_space
from expfam_cvx.kernels import Joint, Kernel, Linear, as_kernel
from expfam_cvx.kernels.balls import is_standard
from expfam_cvx.kernels.kernel import KernelLike
from expfam_cvx.kernels.objects import OnObjects, on_objects
from expfam_cvx.objectives import (
    BUILT_IN,
    Model,
    Objective,
    Writer,
    Written,
)
from expfam_cvx.objectives.model import NoClassesError
from expfam_cvx.problem.checks import (
    Coding,
    as_coding,
    as_extra,
    as_targets,
    check_options,
    classes_of,
    resolved_kernel,
)
from expfam_cvx.problem.point_reader import PointReader
from expfam_cvx.problem.posing import Posed, base_kernel_for, layout_for
from expfam_cvx.problem.preprocessing import Preprocessing, plain_name
from expfam_cvx.problem.unseen import require_no_unseen

AnyProblem = TypeVar("AnyProblem", bound="Problem")
NO_EXTRA = as_extra(None, 0)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Problem(Displayed):
    """What to solve.

    Args:
        objective: such as `SoftMargin(C=10)`, or a function from a `Model` to a `Program`.
        X: a row for each point, or the Gram matrix if the kernel is `Precomputed()`. For a
            kernel that is a function, it may be any sequence of objects. Sparse stays sparse.
        y: a label for each row, or for regression a target; left out for novelty detection.
        classes: all the labels, where y lacks some. They are sorted: of two, the larger is +1.
        kernel: a kernel, a function k(A, B), or `JointFeatures` or `JointKernel`.
        intercept: add an unpenalised intercept.
        coding: "signed" (the default for two classes), "per_class", or a row for each class.
        sample_weight: a weight of 2 is a repeated row, and a weight of 0 an absent one.
        preprocessing: applied to X here, and to the X of every prediction.
        extra: arrays by name, each with a row for each row of X. A statement reads them as
            `model.extra`.
    """

    objective: Objective
    data: Table
    """X as it is held: an array, or a CSR array if it came as a large sparse matrix."""
    y: Labels | None
    kernel: Kernel | Joint
    intercept: bool
    coding: Coding
    sample_weight: Floats
    preprocessing: Preprocessing | None
    extra: Named
    classes: Labels | None
    feature_names: tuple[str, ...] | None
    _stated_kernel: Kernel | Joint
    """The kernel before gamma="scale" became a number. Each fold resolves it for itself."""
    _unscaled: Floats | None
    """X before the preprocessing centred and scaled it, if it did and that is known."""
    _are_classes_stated: bool = False
    _uses_structure = True

    @within_memory("Setting up the problem")
    def __init__(
        self,
        objective: Objective | Writer,
        X: Any,
        y: Any = None,
        *,
        classes: Any = None,
        kernel: KernelLike | Joint = Linear(),  # noqa: B008 (kernels are immutable)
        intercept: bool = False,
        coding: Any = None,
        sample_weight: Any = None,
        preprocessing: Preprocessing | None = None,
        extra: Any = None,
    ) -> None:
        if not preprocessing and (tabulated := on_objects(kernel, X)):
            kernel = tabulated
            X = tabulated.rows(X)
        names = preprocessing.feature_names if preprocessing else column_names(X)
        unscaled = None
        if preprocessing and preprocessing.scales:
            unscaled = frozen(dense(replace(preprocessing, means={}, scales={}).apply(X)))
        X = preprocessing.apply(X) if preprocessing else as_table("X", X)
        if names:
            require_no_unseen(X, len(names), "a problem with that file's preprocessing")
        X = frozen(X if _reads_sparse(kernel) else dense(X))
        weights = frozen(as_weights(sample_weight, len(X)))
        extra = as_extra(extra, len(X))
        if _is_function(objective):
            reader = PointReader(Linear(), preprocessing, names, X.shape[1])
            options = {"kernel": kernel, "sample_weight": weights, "extra": extra}
            objective = _written(objective, reader, X, y, **options)
        check_options(objective, y, kernel, intercept, coding, classes)
        assert isinstance(objective, Objective)
        if y is not None:
            y = frozen((as_targets if objective.regression else as_labels)(y, len(X)))
        are_classes_stated = classes is not None
        if y is not None and not objective.regression:
            classes = classes_of(y[weights > 0], classes)
        kernel = stated_kernel = kernel if isinstance(kernel, Joint) else as_kernel(kernel)
        if not isinstance(kernel, Joint):
            kernel = resolved_kernel(kernel, X, weights)
            coding = None if classes is None else as_coding(coding, len(classes))
        vars(self).update(
            objective=objective,
            data=X,
            y=y,
            kernel=kernel,
            intercept=bool(intercept),
            coding=coding,
            sample_weight=weights,
            preprocessing=preprocessing,
            extra=extra,
            classes=classes,
            feature_names=names,
            _stated_kernel=stated_kernel,
            _unscaled=unscaled,
            _are_classes_stated=are_classes_stated,
        )
        posed(self)  # a bad kernel is refused here, not in the middle of a solve

    @cached_property
    def X(self) -> Floats:
        """A row for each point, as an array. Of sparse data it is a copy, made on request."""
        return frozen(dense(self.data))

    def replace(self, **changes: Any) -> Self:
        """The same problem with some arguments changed. gamma="scale" is not resolved again.

        A new X goes through the problem's preprocessing, as the X of a prediction does. Stated
        classes stay, also for a new y, unless the new objective has none.
        """
        objective = changes.get("objective")
        if (
            len(changes) == 1
            and isinstance(objective, Objective)
            and _alike(objective, self.objective)
        ):
            check_options(objective, self.y, self.kernel, self.intercept, self.coding)
            inner = Posed(objective, self._posed.sample)
            return _with(self, objective=objective, _posed=inner, _uses_structure=True)
        names = ("objective", "X", "y", "kernel", "intercept", "coding", "sample_weight", "extra")
        if stray := sorted(changes.keys() - {*names, "classes", "preprocessing"}):
            raise InputError(
                f"A Problem has no argument {listing(stray)}. To change a parameter of the "
                "objective or the kernel, replace that, as in replace(objective=SoftMargin(C=3))."
            )
        arguments = {name: getattr(self, "data" if name == "X" else name) for name in names}
        if isinstance(self.kernel, OnObjects) and changes.keys() & {"X", "kernel"}:
            arguments |= {"X": self.kernel.objects, "kernel": self.kernel.kernel}
        if isinstance(changes.get("kernel"), OnObjects):
            changes["kernel"] = changes["kernel"].kernel
        if isinstance(self.coding, str) and self.coding == as_coding(
            None, self._posed.layout.n_classes
        ):
            arguments["coding"] = None  # the default may be another for the new labels
        if (self.sample_weight == 1).all():
            arguments["sample_weight"] = None  # the new X may have another number of rows
        changes = self._with_preprocessing(changes)
        arguments |= changes
        if _is_function(objective) and "X" not in changes:  # it may name this problem's columns
            read = "X", "y", "kernel", "sample_weight", "extra"
            options = {name: arguments[name] for name in read}
            arguments["objective"] = _written(objective, self._reader, **options)
        if self._are_classes_stated and _may_classify(arguments["objective"], arguments["y"]):
            arguments.setdefault("classes", self.classes)
        twin = type(self)(**arguments)
        if "X" not in changes:
            vars(twin).update(preprocessing=self.preprocessing, _unscaled=self._unscaled)
        if "kernel" not in changes and OnObjects not in (type(self.kernel), type(twin.kernel)):
            vars(twin).update(_stated_kernel=self._stated_kernel)
        if twin.feature_names is None and are_equal(twin.data, self.data):
            vars(twin).update(feature_names=self.feature_names)
        vars(twin).update(_posed=posed(twin).with_reader(twin._reader))
        return twin

    def _with_preprocessing(self, changes: dict[str, Any]) -> dict[str, Any]:
        """`changes`, with both X and the preprocessing that it is yet to go through, or neither."""
        X = changes.get("X", self.data)
        recipe = changes.get("preprocessing", self.preprocessing)
        others = {name: changes[name] for name in changes.keys() - {"X", "preprocessing"}}
        if not changes.keys() & {"X", "preprocessing"}:
            return others
        values = (
            np.asarray(X) if self.feature_names and column_names(X) == self.feature_names else X
        )
        is_same = (isinstance(values, np.ndarray) or is_sparse(X)) and are_equal(values, self.data)
        if is_same and self.preprocessing:
            if recipe == self.preprocessing:
                return others
            if recipe:
                raise InputError(
                    "This problem's X has been through another preprocessing already. Pass the "
                    "raw table too, as in replace(X=data.table, preprocessing=...)."
                )
        elif recipe and "preprocessing" not in changes:
            _require_raw(X, recipe)
        elif is_same and self.feature_names and recipe and recipe.is_named:
            X = dict(zip(self.feature_names, self.X.T, strict=True))  # to be matched by name
        elif "X" not in changes and recipe is None:
            return others
        return others | {"X": X, "preprocessing": recipe}

    @cached_property
    def _posed(self) -> Posed:
        rows = self.sample_weight.nonzero()[0]
        layout = layout_for(self.y, self.classes, self.coding, rows)
        kernel = base_kernel_for(self.kernel, self.classes, len(rows), is_sparse(self.data))
        space = training_space(kernel, self.data, rows, layout, self.intercept)
        targets = self.y[rows] if self.y is not None and self.classes is None else None
        weights = self.sample_weight[rows]
        extra = self.extra.at(rows)
        sample = Sample(space, kernel, self.data, rows, weights, targets, extra, self._reader)
        return Posed(self.objective, sample, self._uses_structure)

    @property
    def _reader(self) -> PointReader:
        return PointReader(self.kernel, self.preprocessing, self.feature_names, self.data.shape[1])

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle leaves the derived values behind."""
        return {
            name: getattr(self, name) for name in (*self.__dataclass_fields__, "_uses_structure")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            is_array = isinstance(value, np.ndarray) or is_sparse(value)
            vars(self)[name] = frozen(value) if is_array else value

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f", {len(self.classes)} classes"
        return (
            f"<Problem {self.objective!r}, {self.data.shape[0]} x {self.data.shape[1]}{classes}, "
            f"kernel={self.kernel!r}, intercept={self.intercept}>"
        )


def posed(problem: Problem) -> Posed:
    """`problem` in the solvers' terms."""
    return problem._posed


def of_checked(
    objective: Objective, X: Table, y: Labels, classes: Labels, kernel: Kernel, weights: Floats
) -> Problem:
    """Two classes with an intercept, on rows of a table whose checks have been made already.

    It keeps the arrays that it is given. Its kernel is a resolved one.
    """
    is_dense = not (is_sparse(X) and is_worth_keeping(X) and _reads_sparse(kernel))
    problem = object.__new__(Problem)
    vars(problem).update(
        objective=objective,
        data=frozen(dense(X) if is_dense else X),
        y=frozen(y),
        kernel=kernel,
        intercept=True,
        coding="signed",
        sample_weight=frozen(weights),
        preprocessing=None,
        extra=NO_EXTRA,
        classes=frozen(classes),
        feature_names=None,
        _stated_kernel=kernel,
        _unscaled=None,
    )
    return problem


def absent_classes(problem: Problem) -> Labels:
    """Those that were stated, and that no point of positive weight has."""
    if problem.classes is None:
        return np.empty(0)
    return problem.classes[~posed(problem).layout.is_present]


def without_structure(problem: Problem) -> Problem:
    """The same problem, to be solved as its primal is stated."""
    return _with(problem, _posed=posed(problem).without_structure(), _uses_structure=False)


def with_columns(
    problem: Problem,
    preprocessing: Preprocessing | None,
    feature_names: tuple[str, ...] | None,
    stated_kernel: Kernel | None = None,
) -> Problem:
    """`problem`, knowing that its X has these names and already came out of `preprocessing`.

    Likewise its kernel may have come out of a `stated_kernel` with gamma="scale".
    """
    for names in (feature_names, preprocessing.feature_names if preprocessing else None):
        if names is not None and len(names) != problem.data.shape[1]:
            raise InputError(f"X has {problem.data.shape[1]} columns, but {len(names)} names.")
    twin = _with(
        problem,
        preprocessing=preprocessing,
        feature_names=feature_names,
        _stated_kernel=stated_kernel or problem._stated_kernel,
    )
    return _with(twin, _posed=posed(problem).with_reader(twin._reader))


def with_kernel(problem: Problem, change: Callable[[Any], Any]) -> Problem:
    """`problem` with a change to its kernel. A gamma="scale" that is left alone is remembered."""
    kernel = change(problem.kernel)
    is_same = kernel is problem.kernel or kernel == problem.kernel
    twin = problem.replace(objective=problem.objective, **({} if is_same else {"kernel": kernel}))
    if problem._stated_kernel is not problem.kernel:
        vars(twin).update(_stated_kernel=change(problem._stated_kernel))
    return twin


def restated(problem: Problem) -> Problem:
    """`problem` as its objective stands now: a user's may hold a `cp.Parameter`, or be mutable.

    It is a copy if an earlier reading exists, which the solutions from then still need.
    """
    require_problem(problem)
    is_frozen = type(problem.objective) in BUILT_IN
    if is_frozen or "objective" not in vars(posed(problem)):
        return problem
    afresh = Posed(problem.objective, posed(problem).sample, problem._uses_structure)
    return _with(problem, _posed=afresh)


def require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem(objective, X, y), not {type(problem).__name__}.")


def _with(problem: AnyProblem, **parts: Any) -> AnyProblem:
    """A copy with some parts exchanged, and nothing checked."""
    twin = copy.copy(problem)
    vars(twin).update(parts)
    return twin


def _require_raw(X: Any, recipe: Preprocessing) -> None:
    """Refuse an X that may be, or is, something else than a raw table."""
    if names := list(X) if isinstance(X, Mapping) else column_names(X):
        known = set(map(plain_name, (*recipe.columns, *recipe.layout)))
        if new := [name for name in names if plain_name(name) not in known]:
            raise InputError(
                f"The new X has {listing(new)}, which this problem's preprocessing would leave "
                "out. If it should, add preprocessing=problem.preprocessing. If not, give another "
                "preprocessing, or None."
            )
        return
    shape = X.shape if hasattr(X, "shape") else np.array(X, dtype=object).shape
    raw = len(recipe.columns)
    features = len(recipe.feature_names)
    if shape[1:] != (raw,):
        raise InputError(
            f"The new X has the shape {shape}, but this problem's preprocessing reads {raw} "
            f"columns ({listing(recipe.columns)}). To take X as it stands, add preprocessing=None."
        )
    if raw == features and not recipe.is_identity:
        raise InputError(
            "The new X has no column names, so it may be raw or already preprocessed, as problem.X "
            "is. If it is raw, add preprocessing=problem.preprocessing, or pass a data frame. To "
            "take it as it stands, and the X of every prediction too, add preprocessing=None."
        )


def _is_function(objective: object) -> TypeGuard[Writer]:
    return callable(objective) and not isinstance(objective, Objective | type)


def _written(write: Writer, reader: PointReader, X: Any, y: Any, **options: Any) -> Objective:
    """A function as an objective. It is a regression if it asks for `model.targets`."""
    regression = Written(write, regression=True)
    otherwise = Written(write, labelled=y is not None)
    try:
        inner = posed(Problem(regression, X, y, **options))
    except Exception:  # y holds no targets, or the problem fails again when it is really made
        return otherwise
    model = Model(inner.with_reader(reader).sample)
    try:
        write(model)
    except NoClassesError:
        pass
    except InputError:
        # It may not have come as far as its targets. As a regression it will show this same fault,
        # which a complaint about labels would hide.
        if np.any(inner.sample.targets % 1):  # type: ignore[operator]
            return regression
    except Exception:  # it is no regression, or fails again when it is really stated
        pass
    return regression if "targets" in vars(model) else otherwise


def _may_classify(objective: object, y: object) -> bool:
    return y is not None and not getattr(objective, "regression", False)


def _reads_sparse(kernel: object) -> bool:
    """A subclass of a built-in kernel may have a `gram` of its own, written for arrays."""
    return isinstance(kernel, Kernel) and kernel.reads_sparse and is_standard(kernel)


def _alike(objective: Objective, other: Objective) -> bool:
    """Whether they read y in the same way."""
    return (objective.labelled, objective.regression) == (other.labelled, other.regression)
