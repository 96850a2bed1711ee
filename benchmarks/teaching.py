"""Small problems: what the proof adds, where the native route takes over, and the analyses."""

from functools import partial
from types import SimpleNamespace

import cvxpy as cp
import numpy as np

import expfam_cvx as ef
from benchmarks.data import generated
from benchmarks.measuring import duration, print_table, race, solver_of
from benchmarks.peers import C, bare_dual
from benchmarks.statements import huber_hinge, logistic
from expfam_cvx.solvers import backends


def report(tasks):
    small = tasks[0]
    some = np.random.default_rng(0).permutation(len(small.X))
    X, y, kernel = small.X[some], small.binary[some], ef.RBF(small.gamma)
    print_table(
        f"At teaching size, on {small.name}",
        ["task", "time", "against", "its time", "ratio"],
        rows(X, y, kernel),
    )
    print_table("The switch-over", ["problem", "rows", "cvxpy", "native", "chosen"], switch_over())


def rows(X, y, kernel):
    solve = solver_of(ef.SoftMargin(C), X[:200], y[:200], kernel=kernel, intercept=True)
    times = race(solve, bare_dual(X[:200], y[:200], kernel.gamma, "OSQP"), most_rounds=41)
    yield _row("solve, 200 rows", "the bare cvxpy dual, on OSQP", *times)

    yield from primal_alone(X[:200], y[:200], kernel)

    problem = ef.Problem(ef.SoftMargin(C), X[:200], y[:200], kernel=kernel, intercept=True)
    times = race(lambda: ef.exact(problem, digits=30), solve)
    yield _row("30 digits, 200 rows", "the solve", *times)

    problem = ef.Problem(ef.SoftMargin(), X[:300], y[:300], kernel=kernel, intercept=True)
    values = np.geomspace(0.01, 100, 50)
    times = race(
        lambda: ef.regularization_path(problem, C=values),
        lambda: [ef.solve(problem.replace(objective=ef.SoftMargin(value))) for value in values],
    )
    yield _row("path, 50 values of C, 300 rows", "solving each afresh", *times)

    solve = solver_of(ef.SoftMargin(C), X[:1000], y[:1000], kernel=kernel, intercept=True)
    solution = solve()
    yield _row(
        "sparsity, 1,000 rows", "the solve", *race(lambda: ef.sparsity(solution).alpha_max, solve)
    )

    problem = ef.Problem(ef.SoftMargin(), X[:100, :5].round(2), y[:100], kernel=ef.Polynomial(2))
    yield _row(
        "exact, 100 rows", "the solve", *race(lambda: ef.exact(problem), lambda: ef.solve(problem))
    )


def primal_alone(X, y, kernel):
    """A statement with its proof, against the same statement handed to cvxpy by hand."""
    for_cones = "ECOS" if "ECOS" in backends.installed() else "CLARABEL"
    for write, solver in ((huber_hinge, "OSQP"), (logistic, for_cones)):
        for each in (kernel, ef.Linear()):

            def by_hand(write=write, solver=solver, each=each):
                L = (
                    X
                    if each == ef.Linear()
                    else np.linalg.cholesky(each(X) + 1e-10 * np.eye(len(X)))
                )
                u = cp.Variable(L.shape[1])
                margins = cp.multiply(np.where(y == y.max(), 1, -1), L @ u + cp.Variable())
                program = write(SimpleNamespace(squared_norm=cp.sum_squares(u), margins=margins), C)
                cp.Problem(cp.Minimize(program.minimize)).solve(solver)

            solve = solver_of(partial(write, C=C), X, y, kernel=each, intercept=True)
            task = f"{write.__name__} from its primal, {type(each).__name__}, 200 rows"
            yield _row(task, f"plain cvxpy, on {solver}", *race(solve, by_hand, seconds=3))


def switch_over():
    for_cones = "ECOS" if "ECOS" in backends.installed() else "CLARABEL"
    for objective, solver in ((ef.SoftMargin(C), "OSQP"), (ef.MAP(C), for_cones)):
        for kernel, k in ((ef.Linear(), 2), (ef.RBF(), 2), (ef.RBF(), 4)):
            for n_rows in (100, 200, 300):
                task = generated(n_rows, 10, k)
                solve = solver_of(objective, task.X, task.y, kernel=kernel, intercept=True)
                routes = [
                    lambda name=name, solve=solve: solve(solver=name) for name in (solver, "native")
                ]
                name = f"{type(objective).__name__}, {type(kernel).__name__}, {k} classes"
                yield [name, str(n_rows), *map(duration, race(*routes, seconds=1)), solve().solver]


def _row(task, peer, ours, theirs):
    return [task, duration(ours), peer, duration(theirs), f"{ours / theirs:.2g}"]
