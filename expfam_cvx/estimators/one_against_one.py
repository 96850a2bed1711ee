"""SVC and NuSVC: a machine for each pair of classes, and a vote among them."""

from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.svm import _classes as svm

from expfam_cvx._support.arrays import EPS, Floats, Indices, Labels
from expfam_cvx._support.inputs import as_labels
from expfam_cvx._support.sparse import SparseRows, Table, dense, is_sparse, is_worth_keeping
from expfam_cvx._support.threads import blas_threads
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.estimators.drop_in import DropIn, Machine
from expfam_cvx.estimators.platt import coupled, folds, sigmoid
from expfam_cvx.objectives import HardMargin, NuMargin, Objective, SoftMargin
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.dispatch import solve_one_of_many
from expfam_cvx.spaces.gram import HELD_PATTERNS


class _OneAgainstOne(DropIn):
    """Pairs come in the order of `combinations`, and a positive score votes for the first class."""

    classes_: Labels
    class_weight_: Floats

    def _objective(self, labels: Labels, weights: Floats) -> Objective:
        raise NotImplementedError

    def _weighted(self, own: Indices, weights: Floats) -> Floats:
        """The weights that count, once they are known to leave something to solve."""
        raise NotImplementedError

    def _train(self, X: Any, y: Floats, weights: Floats, seed: int) -> list[Machine]:
        own = y.astype(np.intp)
        weights = self._weighted(own, weights)
        present = np.flatnonzero(np.bincount(own, weights))
        self.classes_, self.class_weight_ = self.classes_[present], self.class_weight_[present]
        names = present
        with suppress(InputError):  # labels that a Problem does not take, such as dates
            names = as_labels(self.classes_, len(present))
        pairs = list(combinations(range(len(present)), 2))
        members = [own == label for label in present]
        pair_rows = [np.flatnonzero(members[i] | members[j]) for i, j in pairs]

        def machine_of(i: int, j: int, rows: Indices) -> Machine:
            return self._machine(X, rows, np.where(members[j][rows], names[j], names[i]), weights)

        with blas_threads(1):
            machines = [
                machine_of(*pair, rows) for pair, rows in zip(pairs, pair_rows, strict=True)
            ]
            if getattr(self, "probability", False) not in (False, "deprecated"):
                rng = np.random.default_rng(seed)
                self._probA, self._probB = np.transpose(
                    [
                        self._calibration(X, rows[weights[rows] > 0], members[j], weights, rng)
                        for (_, j), rows in zip(pairs, pair_rows, strict=True)
                    ]
                )

        # LIBSVM's layout: a row's coefficient against each other class, with its own left out.
        dual_coef = np.zeros((len(present) - 1, len(own)))
        for (i, j), rows, machine in zip(pairs, pair_rows, machines, strict=True):
            used, is_second = machine.solution.support, members[j][rows[machine.solution.support]]
            signed = np.where(is_second, 1, -1) * machine.solution.dual_alpha[used]
            dual_coef[np.where(is_second, i, j - 1), rows[used]] = machine.factor * signed
        is_used = dual_coef.any(axis=0)
        supports = [np.flatnonzero(is_used & is_member) for is_member in members]
        support = np.concatenate(supports)
        self._keep_support(X, support, dual_coef[:, support], [len(rows) for rows in supports])
        return machines

    def _machine(self, X: Any, rows: Indices, labels: Labels, weights: Floats) -> Machine:
        points, weights = self._block(X, rows, rows), weights[rows]
        objective = self._objective(labels, weights)
        options: Any = {"kernel": self._kernel, "intercept": True, "sample_weight": weights}
        solution, n_passes = solve_one_of_many(Problem(objective, points, labels, **options))
        return Machine(solution, n_passes, factor=-1 / (solution.rho or 1))

    def _block(self, X: Any, rows: Indices, training: Indices) -> Any:
        """Some rows of X, as a machine that is trained on others reads them."""
        if self._kernel.is_precomputed:
            return X[np.ix_(rows, training)]
        return X[rows] if self._sparse else X.take(rows, axis=0)

    def _calibration(
        self, X: Any, rows: Indices, is_second: Any, weights: Floats, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Platt's sigmoid, fitted to the scores that a pair's rows get while they are held out."""
        labels, scores = is_second[rows], np.empty(len(rows))
        for held in folds(labels, rng):
            kept = rows[~held]
            if is_second[kept].all() or not is_second[kept].any():
                scores[held] = -1 if is_second[kept[0]] else 1
                continue
            machine = self._machine(X, kept, is_second[kept], weights)
            new = self._block(X, rows[held], kept)
            scores[held] = machine.factor * machine.solution.decision_function(new)
        return sigmoid(scores, ~labels)

    def _decisions(self, X: Any) -> Floats:
        X = SparseRows(X) if is_sparse(X) else X
        with np.errstate(over="ignore", invalid="ignore"):
            if all(solution.theta is not None for solution in self.solutions_):
                scores = self._kernel.features(X) @ self._thetas
            else:
                scores = self._expansions(X)
        for row in np.argwhere(~np.isfinite(scores))[:1, 0]:
            raise InputError(f"Row {row} of X is too large: its scores overflow float64.")
        return scores + self._intercept_

    def _expansions(self, X: Table) -> Floats:
        """The pairs share support vectors, so the kernel is evaluated a class at a time."""
        kernel, k, dual_coef = self._kernel, len(self.classes_), dense(self._dual_coef_)
        vectors = self.support_vectors_
        if self._sparse:
            vectors = SparseRows(vectors)
            if not is_worth_keeping(X) and not is_worth_keeping(vectors):
                X, vectors = dense(X), dense(vectors)
        if len(vectors) > HELD_PATTERNS and not is_sparse(vectors):
            kernel = kernel.for_large_data()
        sums, edges = np.zeros((k, k - 1, len(X))), np.append(0, np.cumsum(self._n_support))
        for label in np.flatnonzero(self._n_support):
            own = slice(edges[label], edges[label + 1])
            if kernel.is_precomputed:
                sums[label] = dual_coef[:, own] @ X[:, self.support_[own]].T
            else:
                sums[label] = kernel.times(X, vectors[own], dual_coef[:, own].T).T
        first, second = np.triu_indices(k, 1)
        return (sums[first, second - 1] + sums[second, first]).T

    def _predictions(self, decisions: Floats) -> Indices:
        """The most votes. As in LIBSVM, a tie goes to the earliest class."""
        votes = np.zeros((len(self.classes_), len(decisions)), dtype=np.intp)
        for (i, j), wins in zip(combinations(range(len(votes)), 2), decisions.T > 0, strict=True):
            votes[i] += wins
            votes[j] += ~wins
        return votes.argmax(axis=0)

    def _dense_predict_proba(self, X: Any) -> Floats:
        decisions = self._decisions(self._compute_kernel(X))
        return coupled(self._probA * decisions + self._probB, len(self.classes_))

    _sparse_predict_proba = _dense_predict_proba


class SVC(_OneAgainstOne, svm.SVC):  # type: ignore[misc]
    """`sklearn.svm.SVC`, solved exactly. `solutions_` holds a certified `Solution` for each pair.

    `C=inf` is the hard margin. `tol`, `max_iter`, `shrinking` and `cache_size` have no effect.
    """

    def _objective(self, labels: Labels, weights: Floats) -> Objective:
        return HardMargin() if np.isinf(self.C) else SoftMargin(self.C)

    def _weighted(self, own: Indices, weights: Floats) -> Floats:
        if self.class_weight_.min() < 0:
            raise InputError(f"class_weight must not be negative, but it is {self.class_weight}.")
        weights = weights * self.class_weight_[own]
        if np.count_nonzero(np.bincount(own, weights)) < 2:
            raise InputError(
                "Invalid input - all samples with positive weights belong to the same class."
            )
        return weights


class NuSVC(_OneAgainstOne, svm.NuSVC):  # type: ignore[misc]
    """`sklearn.svm.NuSVC`, solved exactly. `solutions_` holds a certified `Solution` for each pair.

    `tol`, `max_iter`, `shrinking` and `cache_size` have no effect. Nor, as in scikit-learn, has
    `class_weight`.
    """

    def _objective(self, labels: Labels, weights: Floats) -> Objective:
        """A fold of the calibration may be less balanced than its pair, and so allow less."""
        return NuMargin(min(self.nu, _greatest_nu(np.bincount(labels != labels[0], weights))))

    def _weighted(self, own: Indices, weights: Floats) -> Floats:
        sizes = np.bincount(own, weights)
        sizes = sizes[sizes > 0]
        limit = _greatest_nu(sizes) if len(sizes) > 1 else 0
        if self.nu > limit * (1 + 8 * EPS):
            raise InputError(
                f"specified nu is infeasible: the classes' weights allow at most {limit:.6g}."
            )
        return weights

    def _train(self, X: Any, y: Floats, weights: Floats, seed: int) -> list[Machine]:
        machines = super()._train(X, y, weights, seed)
        if count := sum(not machine.solution.rho for machine in machines):
            warn(
                f"At nu={self.nu} the margin is zero for {count} of {len(machines)} pairs of "
                "classes, whose scores therefore say nothing. Use a larger nu or a richer kernel."
            )
        return machines


def _greatest_nu(sizes: Any) -> float:
    """Each class of a pair holds half of nu, so the least and the greatest class set the limit."""
    return float(2 * sizes.min() / (sizes.min() + sizes.max()))
