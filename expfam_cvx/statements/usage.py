"""What a statement uses of one unknown function, and where that is in its cone program."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Indices
from expfam_cvx.cones.cone_program import ConeProgram
from expfam_cvx.expansion import Sample
from expfam_cvx.objectives import Model
from expfam_cvx.objectives.model import grown_sample
from expfam_cvx.statements.compiling import Compiled
from expfam_cvx.statements.gains import Gains

NOWHERE = -1
"""The place of an entry that the statement never mentions."""

_NAMES = {
    "margins": "margins",
    "scores": "_own_scores",
    "norm": "_norm",
    "theta": "_feature_weights",
    "alpha": "alpha",
    "b": "b",
    "rho": "rho",
    "a": "a",
}
"""The variables of an abstract model, and its attributes that hold them."""


class Values(NamedTuple):
    """The numbers of one function, for which its variables stand."""

    entries: Any
    """Shaped as `Usage.shape` says."""
    norm: Any
    theta: Any
    alpha: Any
    b: Any
    rho: Any


class Usage:
    """Of the model, or of a further function. `present` are the ids of the program's variables."""

    def __init__(
        self, model: Model, present: Collection[int], compiled: Callable[[], Compiled]
    ) -> None:
        self.model = model
        self._compiled = compiled
        made = {name: vars(model).get(attribute) for name, attribute in _NAMES.items()}
        self._made = {name: each for name, each in made.items() if isinstance(each, cp.Variable)}
        self.variables = {name: each for name, each in self._made.items() if each.id in present}
        """Those of the model that the statement uses. "scores" are each row's own class's."""
        self.at_points = [each for each in model._at_points if each.id in present]
        """Likewise those of `at`, of which there may be several."""

    def uses(self, *names: str) -> bool:
        """Whether it uses any of these: "at", or the names in `variables`."""
        return any(self.at_points if name == "at" else name in self.variables for name in names)

    def reads(self, attribute: str) -> bool:
        return attribute in vars(self.model)

    @property
    def is_used(self) -> bool:
        """Whether the statement sees anything of the function but its length and its intercept."""
        return self.uses("margins", "scores", "at", "theta", "alpha", "a")

    @property
    def has_scores(self) -> bool:
        """Whether it sees the common level of several scores, which no margin tells."""
        return self.uses("scores") or any(each.ndim == 2 for each in self.model._at_points)

    @property
    def is_margin_apart(self) -> bool:
        """Whether `margin=` has copies of the margins, since other terms use them too."""
        return self.uses("named margins", "named scores")

    @cached_property
    def sample(self) -> Sample:
        """The rows, and after them the points of `at`."""
        return grown_sample(self.model)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the *entries*: for each row and point its margins, and any own score."""
        m, rivals = self.model.shape
        return m + len(self.model._places), rivals + self.has_scores

    @cached_property
    def gains(self) -> Gains:
        return Gains(np.ones(self.shape))

    @cached_property
    def gain(self) -> float | None:
        """The whole pull on the entries over their multipliers, if that is one positive number."""
        return None if self.is_margin_apart else self.gains.common

    @property
    def program(self) -> ConeProgram:
        """The whole statement's."""
        return self._compiled().program

    @cached_property
    def precision(self) -> float | None:
        """p, if |theta| enters only as the term p |theta|^2 / 2; 0 if not at all; else None."""
        if not self.uses("norm"):
            return 0.0
        first = self.columns("norm")[0]
        return None if self.program.A[:, [first]].nnz else float(self.program.P[first, first])

    def columns(self, name: str) -> Indices:
        """Where the entries of one of `variables` are in x, in its shape. For "at", flat."""
        if name == "at":
            return np.concatenate([self._columns_of(each).ravel() for each in self.at_points])
        return self._columns_of(self.variables[name])

    def entry_columns(self, of_copies: bool = False) -> Indices:
        """Where each entry is in x, or else its copy in `margin=`; or `NOWHERE`."""
        columns = np.full(self.shape, NOWHERE)
        prefix = "named " if of_copies else ""
        for name, place in self._entries_of_rows().items():
            if self.uses(prefix + name):
                columns[place] = self.columns(prefix + name)
        used = {each.id for each in self.at_points if not of_copies}
        for variable, rows in self._entries_of_points():
            if variable.id in used:
                columns[rows] = self._columns_of(variable).reshape(variable.shape[0], -1)
        return columns

    def assigned(self, values: Values) -> Iterator[tuple[cp.Variable, Any]]:
        """Each variable of the model with its part of these numbers."""
        parts = {name: values.entries[place] for name, place in self._entries_of_rows().items()}
        parts |= {"norm": [values.norm, 0], "theta": values.theta, "b": values.b, "rho": values.rho}
        parts["alpha"] = values.alpha[: len(self.sample.of_data.space.basis.diagonal)]
        for name, variable in (self._made | self.variables).items():
            part = parts.get(name.removeprefix("named "), ())
            if np.size(part) == variable.size:  # one that was made and not used may have none
                yield variable, np.reshape(part, variable.shape)
        for variable, rows in self._entries_of_points():
            yield variable, values.entries[rows].reshape(variable.shape)

    def _entries_of_rows(self) -> dict[str, tuple[slice, slice]]:
        m, rivals = self.model.shape
        return {"margins": np.s_[:m, :rivals], "scores": np.s_[:m, rivals:]}

    def _entries_of_points(self) -> Iterator[tuple[cp.Variable, slice]]:
        first = self.model.n_samples
        for variable in self.model._at_points:
            yield variable, slice(first, first + variable.shape[0])
            first += variable.shape[0]

    def _columns_of(self, variable: cp.Variable) -> Indices:
        first = self._compiled().columns[variable.id]
        return np.arange(first, first + variable.size).reshape(variable.shape, order="F")
