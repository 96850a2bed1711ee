"""Objectives as a user writes them: outside the package, and with no structure."""

from dataclasses import dataclass

import cvxpy as cp

import expfam_cvx as ef


class SquaredHingePrimal(ef.Objective):
    """A plain class, with no dual."""

    def __init__(self, C=1.0):
        self.C = C

    def primal(self, model):
        xi = cp.Variable(model.shape)
        return ef.Program(
            minimize=model.squared_norm / 2 + self.C * cp.sum(model.weights @ cp.square(xi)),
            margin=model.margins >= 1 - xi,
        )


class SquaredHinge(SquaredHingePrimal):
    def dual(self, model):
        a = model.a
        ridge = cp.sum((1 / model.weights) @ cp.square(a)) / (4 * self.C)
        return ef.Program(
            maximize=cp.sum(a) - cp.sum_squares(model.v) / 2 - ridge,
            subject_to=[a >= 0, *model.balance],
        )


class SquaredHingeByAtoms(SquaredHinge):
    def primal(self, model):
        loss = cp.sum(model.weights @ cp.square(cp.pos(1 - model.margins)))
        return ef.Program(minimize=model.squared_norm / 2 + self.C * loss)


class WrongDual(SquaredHinge):
    def __init__(self, C, factor):
        self.C, self.factor = C, factor

    def dual(self, model):
        return SquaredHinge(self.factor * self.C).dual(model)


@dataclass(frozen=True)
class Disguised(ef.Objective):
    """A built-in objective's two programs, without its structure."""

    inner: ef.Objective

    @property
    def labelled(self):
        return self.inner.labelled

    def primal(self, model):
        return self.inner.primal(model)

    def dual(self, model):
        return self.inner.dual(model)
