"""SVC and NuSVC: a machine for each pair of classes, and a vote among them.

This is LIBSVM's scheme, with its layout and signs. See Chang and Lin, "LIBSVM: a library for
support vector machines" (2011).
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Labels
from expfam_cvx._support.inputs import as_labels, as_matrix, as_sparse_rows, as_weights, check_size
from expfam_cvx._support.sparse import SparseRows, Table, dense, is_sparse, is_worth_keeping
from expfam_cvx._support.threads import blas_threads
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.estimators.platt import folds, sigmoid
from expfam_cvx.estimators.sklearn_internals import ClassifierDropIn, Machine, Support, original
from expfam_cvx.expansion.gram import HELD_PATTERNS
from expfam_cvx.kernels import Kernel
from expfam_cvx.objectives import HardMargin, NuMargin, Objective, SoftMargin
from expfam_cvx.predictor import Expansion, without_overflow
from expfam_cvx.problem import Problem, of_checked, with_columns
from expfam_cvx.problem.checks import resolved_kernel
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.solving import solve_many

NU_ROUNDING = 8 * EPS
"""A nu that is typed as the greatest possible may pass the computed limit by a few roundings."""
BATCH_CELLS = 2**17
"""Pairs that are solved together hold about so many numbers, a megabyte, in their X and K."""


@dataclass(eq=False, repr=False)
class PairSolutions(Sequence[Solution]):
    """A `Solution` for each pair. Its problem is put together when it is asked for.

    Keeping the problems would keep k - 1 copies of X, and a Gram matrix for each small pair.
    """

    X: Table
    own: Indices
    """Each row's class, as a place in `names`."""
    names: Labels
    weights: Floats
    kernel: Kernel
    columns: tuple[str, ...] | None
    _kept: list[tuple[Objective, Indices, Solution]] = field(default_factory=list)

    def __post_init__(self) -> None:
        """The checks of a `Problem`, once for all the pairs. They also make our own copies."""
        self.X = (as_sparse_rows if is_sparse(self.X) else as_matrix)("X", self.X)
        self.weights = as_weights(self.weights, len(self.X))
        self.kernel = resolved_kernel(self.kernel, self.X, self.weights)

    @cached_property
    def batch_size(self) -> int:
        """How many pairs to solve together, by the size of the largest."""
        n_rows = int(np.sort(np.bincount(self.own))[-2:].sum())
        width = max(self.X.shape[1], self.kernel.n_features(self.X) or 0)
        return max(BATCH_CELLS // (n_rows * (n_rows + width)), 1)

    def problem(self, objective: Objective, rows: Indices) -> Problem:
        own = self.own[rows]
        weights = self.weights[rows]
        check_size("The largest sample_weight", float(weights.max()))
        classes = self.names[np.bincount(own).nonzero()]
        X = self.block(rows, rows)
        return of_checked(objective, X, self.names[own], classes, self.kernel, weights)

    def block(self, rows: Indices, training: Indices) -> Table:
        """Some rows of X, as a machine that is trained on others reads them."""
        if self.kernel.is_precomputed:
            return self.X[np.ix_(rows, training)]
        return self.X[rows] if is_sparse(self.X) else self.X.take(rows, axis=0)

    def keep(self, solution: Solution, rows: Indices) -> None:
        """Add the next pair's solution, and take its problem from it."""
        self._kept.append((solution.problem.objective, rows, solution))
        vars(solution).update(problem=None)

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        objective, rows, bare = self._kept[index]
        problem = with_columns(self.problem(objective, rows), None, self.columns)
        return replace(bare, problem=problem)

    def __repr__(self) -> str:
        pairs = "pairs" if len(self) > 1 else "pair"
        return f"<The solutions of {len(self)} {pairs} of classes>"


class _OneAgainstOne(ClassifierDropIn):
    """Pairs come in the order of `combinations`, and a positive score votes for the first class."""

    class_weight_: Floats

    def _objective(self, own: Indices, weights: Floats) -> Objective:
        raise NotImplementedError

    def _weighted(self, own: Indices, weights: Floats) -> Floats:
        """The weights that count, once they are known to leave something to solve."""
        raise NotImplementedError

    @blas_threads(1)
    def _train(
        self, X: Any, y: Floats, weights: Floats, seed: int
    ) -> tuple[list[Machine], Support]:
        own = y.astype(np.intp)
        weights = self._weighted(own, weights)
        names = np.arange(len(self.classes_))
        with suppress(InputError):  # labels that a Problem does not take, such as dates
            names = as_labels(self.classes_, len(names))
        present = np.flatnonzero(np.bincount(own, weights))
        self.classes_ = self.classes_[present]
        self.class_weight_ = self.class_weight_[present]
        members = [own == label for label in present]
        pairs = PairSolutions(X, own, names, weights, self._kernel, self._columns())
        is_calibrated = getattr(self, "probability", False) not in (False, "deprecated")
        rng = np.random.default_rng(seed) if is_calibrated else None

        machines = []
        sigmoids = []
        dual_coef = np.zeros((len(present) - 1, len(own)))
        waiting = combinations(range(len(present)), 2)
        while batch := list(islice(waiting, pairs.batch_size)):
            subsets = [(members[i] | members[j]).nonzero()[0] for i, j in batch]
            solved = self._machines(pairs, subsets)
            machines += solved
            for (i, j), rows, (solution, _, factor) in zip(batch, subsets, solved, strict=True):
                pairs.keep(solution, rows)
                is_second = members[j][rows]
                scaled = factor * solution.dual_alpha
                # A row's own class is left out of its column, so later classes move up by one.
                dual_coef[i][members[j]] = scaled[is_second]
                dual_coef[j - 1][members[i]] = -scaled[~is_second]
                if rng is not None:
                    sigmoids.append(self._calibration(pairs, rows[weights[rows] > 0], rng))
        dual_coef += 0.0  # that turns -0.0 into 0.0
        self.solutions_ = pairs
        self._keep_sigmoids(sigmoids)

        is_used = dual_coef.any(axis=0)
        by_class = [np.flatnonzero(is_used & is_member) for is_member in members]
        rows = np.concatenate(by_class)
        return machines, Support(rows, dual_coef[:, rows], [len(each) for each in by_class])

    def _machines(self, pairs: PairSolutions, subsets: list[Indices]) -> list[Machine]:
        objectives = [self._objective(pairs.own[rows], pairs.weights[rows]) for rows in subsets]
        solved = solve_many(*map(pairs.problem, objectives, subsets))
        return [Machine(each, n_passes, factor=-1 / (each.rho or 1)) for each, n_passes in solved]

    def _calibration(
        self, pairs: PairSolutions, rows: Indices, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Platt's sigmoid, fitted to the scores that a pair's rows get while they are held out."""
        is_first = pairs.own[rows] == pairs.own[rows].min()
        scores = np.empty(len(rows))
        for held in folds(~is_first, rng):
            if is_first[~held].all() or not is_first[~held].any():
                scores[held] = 1 if is_first[~held][0] else -1  # the one class that is left wins
                continue
            [(solution, _, factor)] = self._machines(pairs, [rows[~held]])
            scores[held] = factor * solution.decision_function(pairs.block(rows[held], rows[~held]))
        return sigmoid(scores, is_first)

    def _decisions(self, X: Any) -> Floats:
        X = SparseRows(X) if is_sparse(X) else X
        find = self._expansions if self._thetas is None else Expansion(self._kernel, self._thetas)
        return without_overflow(lambda: find(X)) + self._kept_intercepts()

    def _expansions(self, X: Table) -> Floats:
        """The pairs share support vectors, so the kernel is evaluated a class at a time."""
        kernel = self._kernel
        k = len(self.classes_)
        support = self._kept_support()
        vectors = self.support_vectors_
        if is_sparse(vectors):
            vectors = SparseRows(vectors)
            if not is_worth_keeping(X) and not is_worth_keeping(vectors):
                X = dense(X)
                vectors = dense(vectors)
        if len(vectors) > HELD_PATTERNS and not is_sparse(vectors):
            kernel = kernel.for_large_data()
        sums = np.zeros((k, k - 1, len(X)))
        edges = np.append(0, np.cumsum(support.counts))
        for label in range(k):
            own = slice(edges[label], edges[label + 1])
            # A precomputed X has a column for every training row, and the vectors are not kept.
            new = X[:, support.rows[own]] if kernel.is_precomputed else X
            sums[label] = Expansion.over(kernel, vectors[own], support.dual_coef[:, own].T)(new).T
        first, second = np.triu_indices(k, 1)
        return (sums[first, second - 1] + sums[second, first]).T

    def _predictions(self, X: Any) -> Indices:
        """The most votes. As in LIBSVM, a tie goes to the earliest class."""
        decisions = self._decisions(X)
        votes = np.zeros((len(self.classes_), len(decisions)), dtype=np.intp)
        for (i, j), wins in zip(combinations(range(len(votes)), 2), decisions.T > 0, strict=True):
            votes[i] += wins
            votes[j] += ~wins
        return votes.argmax(axis=0)


class SVC(_OneAgainstOne, original("SVC")):  # type: ignore[misc]
    """`sklearn.svm.SVC`, solved exactly. `solutions_` holds a certified `Solution` for each pair.

    `C=inf` is the hard margin. `tol`, `max_iter`, `shrinking` and `cache_size` have no effect.
    """

    def _objective(self, own: Indices, weights: Floats) -> Objective:
        return HardMargin() if math.isinf(self.C) else SoftMargin(self.C)

    def _weighted(self, own: Indices, weights: Floats) -> Floats:
        if self.class_weight_.min() < 0:
            raise InputError(f"class_weight must not be negative, but it is {self.class_weight}.")
        weights = weights * self.class_weight_[own]
        if np.count_nonzero(np.bincount(own, weights)) < 2:
            raise InputError(
                "Invalid input - all samples with positive weights belong to the same class."
            )
        return weights


class NuSVC(_OneAgainstOne, original("NuSVC")):  # type: ignore[misc]
    """`sklearn.svm.NuSVC`, solved exactly. `solutions_` holds a certified `Solution` for each pair.

    `tol`, `max_iter`, `shrinking` and `cache_size` have no effect. Nor, as in scikit-learn, has
    `class_weight`.
    """

    def _objective(self, own: Indices, weights: Floats) -> Objective:
        """A fold of the calibration may be less balanced than its pair, and so allow less."""
        return NuMargin(min(self.nu, _greatest_nu(np.bincount(own != own[0], weights))))

    def _weighted(self, own: Indices, weights: Floats) -> Floats:
        sizes = np.bincount(own, weights)
        sizes = sizes[sizes > 0]
        limit = _greatest_nu(sizes) if len(sizes) > 1 else 0
        if self.nu > limit * (1 + NU_ROUNDING):
            raise InputError(
                f"specified nu is infeasible: the classes' weights allow at most {limit:.6g}."
            )
        return weights

    def _train(
        self, X: Any, y: Floats, weights: Floats, seed: int
    ) -> tuple[list[Machine], Support]:
        machines, support = super()._train(X, y, weights, seed)
        if count := sum(not machine.solution.rho for machine in machines):
            warn(
                f"At nu={self.nu} the margin is zero for {count} of {len(machines)} pairs of "
                "classes, whose scores therefore say nothing. Use a larger nu or a richer kernel."
            )
        return machines, support


def _greatest_nu(sizes: Any) -> float:
    """Each class of a pair holds half of nu, so the least and the greatest class set the limit."""
    return float(2 * sizes.min() / (sizes.min() + sizes.max()))
