"""A model whose expressions have their meanings, in the variables of one form."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import dense
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Coordinates
from expfam_cvx.objectives.model import Model, flat, weights_variable

CHANGED = (
    "The statement asks for other points or functions each time that it is read, so it has no one "
    "optimum. Draw any random points outside it."
)


class Expansion(Model):
    """A model whose expressions are all linear in the variables of one form.

    An earlier reading of the statement has found its points and its `further` functions.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        with_scores: bool = False,
        further: Sequence["Expansion"] = (),
    ) -> None:
        sample = coordinates.sample
        super().__init__(sample.of_data)
        self.coordinates = coordinates
        self.further = further
        points = dense(sample.X[len(self._sample.X) :])
        self._places = {point.tobytes(): place for place, point in enumerate(points)}
        axes = coordinates.intercept_axes
        self.unknowns = weights_variable(coordinates.shape, coordinates.name)
        """The form's own variable: alpha, u or theta."""
        self._outputs = self._orthonormal = self.unknowns
        if coordinates.name == "alpha":
            if self._outputs.ndim == 2:
                self._outputs = self._outputs @ self._layout.mixing
            self._orthonormal = coordinates.orthonormal[coordinates.terms].T @ self._outputs
        self.squared_norm = cp.sum_squares(self._orthonormal)
        on_w, on_b = coordinates.design(with_scores)
        entries = scipy.sparse.csc_array(on_w) @ flat(self.unknowns)
        if axes.size:
            is_at_mean = coordinates.space.mean is not None
            b = cp.Variable(axes.shape[1], name="b_at_mean" if is_at_mean else "b")
            self.b = axes @ b
            entries = entries + on_b @ b
        self._set_entries(cp.reshape(entries, (len(sample.rows), -1), order="C"))

    @cached_property
    def norm(self) -> cp.Expression:
        return cp.norm2(flat(self._orthonormal))

    def name_margins(self) -> cp.Constraint:
        """Make the margins a variable, and return the constraint that gives it its meaning."""
        meaning = self._entries
        self._set_entries(cp.Variable(meaning.shape, name="M"))
        return self._entries == meaning

    def _set_entries(self, entries: cp.Expression) -> None:
        """They have a row for each row of the data, and then for each point."""
        for derived in ("f", "scores"):
            vars(self).pop(derived, None)
        self._entries = self.margins = entries
        if entries.shape != self.shape:
            m, rivals = self.shape
            self.margins = entries[:m, :rivals]
        if entries.shape[1] > self.shape[1]:
            self._own_scores = entries[: self.n_samples, -1:]

    def _entries_at(self, points: Floats) -> cp.Expression:
        places = [self._places.get(point.tobytes()) for point in points]
        if None in places:
            raise InputError(CHANGED)
        rows = self.n_samples + np.array(places)
        return self._entries[rows, 0] if self._layout.is_flat else self._entries[rows]

    def _function(self, kernel: Any, X: Any, intercept: bool) -> Model:
        if len(self._further) == len(self.further):
            raise InputError(CHANGED)
        return self.further[len(self._further)]

    @cached_property
    def _feature_weights(self) -> cp.Expression:
        coordinates = self.coordinates
        if coordinates.name == "alpha":
            return coordinates.sample.raw_features[coordinates.terms].T @ self._outputs
        if coordinates.name == "theta":
            return self.unknowns
        return coordinates.factor.axes @ self.unknowns

    def _alpha(self, shape: tuple[int, ...]) -> cp.Expression:
        if self.coordinates.name != "alpha":
            raise InputError("model.alpha exists only in the representer form.")
        return cp.reshape(self.unknowns, shape, order="C")

    def _v(self) -> cp.Expression:
        features = self.coordinates.orthonormal
        every = np.arange(self._layout.rivals.size)
        psi: Any = scipy.sparse.csc_array(self._layout.design(features, every))
        return cp.reshape(psi.T @ flat(self.a), (features.shape[1], -1), order="C")
