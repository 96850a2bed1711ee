"""A problem in the solvers' terms: its rows of positive weight, their space, and its loss."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import Indices, Labels
from expfam_cvx._support.inputs import map_numbers
from expfam_cvx.expansion import CodedLayout, JointLayout, Layout, Sample
from expfam_cvx.expansion.gram import HELD_PATTERNS
from expfam_cvx.expansion.layout import SIGNED_CODE
from expfam_cvx.expansion.sample import Reader
from expfam_cvx.kernels import Joint, Kernel
from expfam_cvx.losses import Loss, StatementLoss, closed_form_for
from expfam_cvx.objectives import Objective, is_trusted
from expfam_cvx.problem.checks import Coding


class Posed:
    """What `posed(problem)` gives. Every array here is about the rows of positive weight alone."""

    def __init__(self, objective: Objective, sample: Sample, uses_structure: bool = True) -> None:
        self._objective = objective
        self._uses_structure = uses_structure
        self.sample = sample
        self.rows = sample.rows
        self.weights = sample.weights
        self.space = sample.space
        self.layout = sample.space.layout
        self.base_kernel = sample.kernel

    @cached_property
    def objective(self) -> Objective:
        """With any Fraction rounded, for cvxpy."""
        return map_numbers(self._objective, float)

    @cached_property
    def statement_loss(self) -> StatementLoss:
        """The loss as the primal states it."""
        return StatementLoss(self.sample, self.objective)

    @cached_property
    def loss(self) -> Loss:
        """The closed form that the objective asks for, if it can have one; else the statement's."""
        total_weight = math.fsum(self.weights.tolist())
        structure = self.objective.structure(total_weight) if self._uses_structure else None
        kind = structure and closed_form_for(structure)
        if structure and kind and (is_trusted(self._objective) or self.statement_loss.sees_margins):
            return kind(self.sample, structure)
        return self.statement_loss

    def with_reader(self, reader: Reader) -> "Posed":
        """The same rows, for a statement whose further points are read in another way."""
        return Posed(self._objective, replace(self.sample, reader=reader), self._uses_structure)

    def without_structure(self) -> "Posed":
        """The same reading of the primal, with no closed form."""
        twin = Posed(self._objective, self.sample, uses_structure=False)
        twin.statement_loss = self.statement_loss
        return twin


def layout_for(y: Labels | None, classes: Labels | None, coding: Coding, rows: Indices) -> Layout:
    """How the labels of some rows turn scores into margins."""
    if y is None or classes is None:  # novelty or regression
        return CodedLayout(np.ones_like(rows), np.array([[0.0], [1.0]]), is_flat=True)
    own = classes.searchsorted(y[rows])
    if coding is None:
        return JointLayout(own, len(classes))
    if not isinstance(coding, str):
        return CodedLayout(own, coding)
    if coding == "signed":
        return CodedLayout(own, SIGNED_CODE, is_flat=True)
    return CodedLayout(own, np.eye(len(classes)))


def base_kernel_for(
    kernel: Kernel | Joint, classes: Labels | None, n_rows: int, is_sparse: bool
) -> Kernel:
    """The kernel on `layout.patterns(X)`, in floats."""
    if isinstance(kernel, Joint):
        assert classes is not None
        return kernel.on_pairs(classes)
    kernel = map_numbers(kernel, float)
    return kernel.for_large_data() if n_rows > HELD_PATTERNS and not is_sparse else kernel
