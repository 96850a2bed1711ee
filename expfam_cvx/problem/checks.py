"""The checks of a problem's arguments."""

from collections.abc import Collection, Mapping, Set
from typing import Any, Literal

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels, frozen
from expfam_cvx._support.inputs import (
    as_labels,
    as_matrix,
    as_vector,
    check_size,
    headings,
    listing,
    named,
)
from expfam_cvx._support.named import Named
from expfam_cvx._support.sparse import Table, column_maxima, dense, is_sparse
from expfam_cvx.errors import InputError, KernelError
from expfam_cvx.kernels import Joint, Kernel
from expfam_cvx.objectives import Objective, name_of

Coding = Literal["signed", "per_class"] | Floats | None

LARGEST_COLUMN = 1e100
"""Sums of squares of it, or of its reciprocal, stay far inside float64's range."""


def check_options(
    objective: Any, y: Any, kernel: Any, intercept: Any, coding: Any, classes: Any = None
) -> None:
    if not isinstance(objective, Objective):
        raise InputError(
            "objective must be an instance like SoftMargin(C=1), or a function from a Model to a "
            f"Program, not {objective!r}."
        )
    name = name_of(objective)
    is_joint = isinstance(kernel, Joint)
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False, not {intercept!r}.")
    if objective.labelled and y is None:
        raise InputError(
            f"{name} needs {'targets' if objective.regression else 'labels'}, but y is None."
        )
    if is_joint and coding is not None:
        raise InputError("coding does not apply: joint features already say how labels enter.")
    given = {"y": y is not None, "intercept": intercept, "coding": coding is not None}
    given |= {"joint kernel": is_joint, "classes=": classes is not None}
    for argument, is_given in given.items():
        if is_given and objective.regression and argument not in ("y", "intercept"):
            raise InputError(f"{name} has targets, not classes, so it takes no {argument}.")
        if is_given and not objective.labelled:
            raise InputError(f"{name} has no labels, so it takes no {argument}. Leave it out.")


def as_targets(values: Any, length: int) -> Floats:
    targets = as_vector("y", values, length)
    if (largest := np.abs(targets).max()) > LARGEST_COLUMN:
        raise InputError(f"y has a target of size {largest:.3g}, too large to square. Rescale it.")
    return targets


def as_extra(extra: Any, length: int) -> Named:
    """From a dict, a data frame, or an array with named fields."""
    fields = getattr(getattr(extra, "dtype", None), "names", None)
    names = list(extra) if isinstance(extra, Mapping) else list(fields or headings(extra))
    if not (names or extra is None or isinstance(extra, Mapping)):
        raise InputError(
            'extra must give each array a name, as in extra={"group": groups}, and not be of type '
            f"{type(extra).__name__}."
        )
    for name in names:
        if not isinstance(name, str) or names.count(name) > 1:
            raise InputError(f"extra must have names that are text and distinct, unlike {name!r}.")
    return Named("extra", {name: _by_row(name, extra[name], length) for name in names})


def _by_row(name: str, values: Any, length: int) -> Labels:
    try:
        array = dense(values, f"extra[{name!r}]") if is_sparse(values) else np.asarray(values)
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"extra[{name!r}] has rows of different lengths.") from None
    if array.shape[:1] != (length,):
        raise InputError(
            f"extra[{name!r}] has the shape {array.shape}, but it needs a row for each of the "
            f"{length} rows of X."
        )
    return array


def classes_of(labels: Labels, stated: Any = None) -> Labels:
    """The classes in order: those that are `stated`, or else those of the `labels`."""
    present = np.unique(labels)
    if stated is None:
        if len(present) < 2:
            raise InputError(
                f"y has one class ({listing(present)}) among the points of positive weight, and "
                "classifying needs two or more. Name them all with classes=, or for novelty "
                "detection use OneClass."
            )
        return frozen(present)
    classes = as_classes(stated)
    if _kind(classes) != _kind(present):
        raise InputError(
            f"classes= holds {_kind(classes)} ({listing(classes)}), but y holds {_kind(present)} "
            f"({listing(present)}). Write them as y does."
        )
    if len(unknown := np.setdiff1d(present, classes)):
        raise InputError(
            f"y has the {named('label', unknown)}, which classes= lacks: it has "
            f"{listing(classes)}. It must name all the labels, or be left out."
        )
    return frozen(classes)


def as_classes(stated: Any) -> Labels:
    """Two or more distinct labels, in order."""
    is_listed = isinstance(stated, Set) or np.ndim(np.array(stated, dtype=object)) > 0
    if not (is_listed and isinstance(stated, Collection) and len(stated) > 1):
        raise InputError(f"classes= must list two or more labels, like -1 and 1, not {stated!r}.")
    labels = as_labels(list(stated) if isinstance(stated, Set) else stated, None, "classes=")
    classes, counts = np.unique(labels, return_counts=True)
    if counts.max() > 1:
        raise InputError(f"classes= has {classes[counts.argmax()]} more than once.")
    return frozen(classes)


def _kind(labels: Labels) -> str:
    return {"U": "text", "S": "bytes", "b": "truth values"}.get(labels.dtype.kind, "numbers")


def resolved_kernel(kernel: Kernel, X: Table, weights: Floats) -> Kernel:
    if kernel.is_precomputed and X.shape[0] != X.shape[1]:
        raise KernelError(
            f"With Precomputed(), X is the Gram matrix and must be square, but it is "
            f"{X.shape[0]} x {X.shape[1]}. Pass the kernel among the training rows."
        )
    sizes = column_maxima(X)
    is_extreme = (sizes > LARGEST_COLUMN) | ((sizes > 0) & (sizes < 1 / LARGEST_COLUMN))
    for column in np.flatnonzero(is_extreme)[:1]:
        kind = "large" if sizes[column] > 1 else "small"
        raise InputError(
            f"Column {column} of X reaches {sizes[column]:.3g}, too {kind} to square. Rescale it."
        )
    return kernel.resolved(X if weights.all() else X[weights > 0], weights[weights > 0])


def as_coding(coding: Any, k: int) -> Coding:
    if coding is None:
        return "signed" if k == 2 else "per_class"
    if isinstance(coding, str):
        if coding not in ("signed", "per_class"):
            raise InputError(f'coding must be "signed", "per_class" or an array, not {coding!r}.')
        if coding == "signed" and k > 2:
            raise InputError(f'coding "signed" is for two classes, not {k}. Use "per_class".')
        return "signed" if coding == "signed" else "per_class"
    code = as_matrix("coding", coding)
    check_size("The largest entry of coding", float(np.abs(code).max()))
    if len(code) != k:
        raise InputError(f"coding has {len(code)} rows, but there are {k} classes.")
    if len(np.unique(code, axis=0)) < k:
        raise InputError("Two rows of coding are equal, so no theta tells their classes apart.")
    return frozen(code)
