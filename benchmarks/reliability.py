"""How often the answer is right on a harsh grid: ours, plain cvxpy's and scikit-learn's."""

import argparse
import itertools
import warnings
from collections import Counter

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed
from sklearn import datasets, linear_model, preprocessing, svm

import expfam_cvx as ef
from benchmarks.audit import Audit

SCALES = (1e-3, 1, 1e3, 1e6)
KERNELS = (ef.Linear(), ef.Polynomial(2), ef.Polynomial(3), ef.RBF())
OBJECTIVES = (
    ef.HardMargin(),
    ef.MaxLikelihood(),
    *(kind(scale) for kind in (ef.SoftMargin, ef.Ranking, ef.MAP) for scale in SCALES),
    *(ef.Novelty(sigma2=scale) for scale in SCALES),
    *(kind(nu) for kind in (ef.OneClass, ef.NuMargin) for nu in (0.1, 0.5)),
)


def data_sets():
    digits, labels = datasets.load_digits(return_X_y=True)
    confused = np.isin(labels, (3, 5, 8, 9))
    moons = datasets.make_moons(200, noise=0.25, random_state=0)
    repeats = np.random.default_rng(0).integers(60, size=200)
    sets = {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "digits": (digits[confused], labels[confused]),
        "moons": moons,
        "duplicated": (moons[0][repeats], moons[1][repeats] ^ (np.arange(200) % 25 == 0)),
    }
    for name, (X, y) in sets.items():
        yield f"{name}, raw", X[:200], y[:200]
        yield (
            f"{name}, standardised",
            preprocessing.StandardScaler().fit_transform(X[:200]),
            y[:200],
        )


def grid():
    for (name, X, y), kernel, objective in itertools.product(data_sets(), KERNELS, OBJECTIVES):
        labels = y if objective.labelled else None
        yield name, ef.Problem(objective, X, labels, kernel=kernel, intercept=objective.labelled)


def plain_cvxpy(problem):
    """The value that the slide's own form reports as optimal, with cvxpy's defaults."""
    statement = ef.formulate(problem, "representer").cvxpy_problem
    try:
        statement.solve()
    except cp.SolverError:
        return None
    return statement.value if statement.status == "optimal" else None


def scikit_learn(problem, audit):
    """The objective at the twin's answer, with its defaults. NaN where there is no twin."""
    objective, K, m = problem.objective, audit.K.astype(float), len(problem.X)
    options = {"kernel": "precomputed", "max_iter": 2_000_000}
    alpha = np.zeros(m)
    try:
        if isinstance(objective, ef.SoftMargin) and len(problem.classes) == 2:
            twin = svm.SVC(C=objective.C, **options).fit(K, problem.y)
            alpha[twin.support_] = twin.dual_coef_[0]
            value = audit.primal(alpha=alpha, intercept=twin.intercept_[0])
        elif isinstance(objective, ef.OneClass):
            twin, total = svm.OneClassSVM(nu=objective.nu, **options).fit(K), objective.nu * m
            alpha[twin.support_] = twin.dual_coef_[0] / total
            value = audit.primal(alpha=alpha, rho=twin.offset_[0] / total)
        elif isinstance(objective, ef.MAP) and problem.kernel == ef.Linear():
            weights = np.full(m, float(objective.sigma2))  # the parameter C is being retired
            twin = linear_model.LogisticRegression().fit(problem.X, problem.y, weights)
            value = audit.primal(theta=twin.coef_.T.squeeze(), intercept=twin.intercept_.squeeze())
            return value if twin.n_iter_[0] < twin.max_iter else None
        else:
            return np.nan
    except ValueError:
        return None
    return None if twin.fit_status_ else value


def judge(value, solution, audit):
    if value is None:
        return "gave up or warned"
    error = abs(float(value) - solution.value) / (
        abs(solution.value) or audit.K.astype(float).max()
    )
    return "right to 1e-9" if error <= 1e-9 else "right to 1e-6" if error <= 1e-6 else "wrong"


def measure(problem, peers=True):
    warnings.simplefilter("ignore")
    audit, objective = Audit(problem), problem.objective
    scale = getattr(objective, "C", getattr(objective, "sigma2", 1))
    row = {"in range": scale * audit.K.diagonal().astype(float).max() <= 1e8}
    try:
        solution = ef.solve(problem)
    except (ef.NotSeparableError, ef.NoOptimumError):
        return row | {"ours": "no optimum, with proof"}
    except ef.NotCertifiedError:
        return row | {"ours": "refused"}
    row |= {"ours": solution.certificate.status, "solver": solution.solver}
    if row["ours"] == "certified":
        row["audited gap"], row["error"] = audit.gap(solution), solution.certificate.error
    if row["ours"] == "certified" and peers:
        row["plain cvxpy"] = judge(plain_cvxpy(problem), solution, audit)
        if (twin := scikit_learn(problem, audit)) is None or not np.isnan(float(twin)):
            row["scikit-learn"] = judge(twin, solution, audit)
    return row


def _is_short_of_the_promise(problem, row):
    """The hard margin has no C to keep it in range, so float64 may limit it, but not refuse it."""
    is_limited = row["ours"] == "precision_limited" and problem.objective != ef.HardMargin()
    return row["in range"] and (is_limited or row["ours"] == "refused")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reliability", description=__doc__)
    parser.add_argument("--no-peers", action="store_true", help="skip cvxpy and scikit-learn")
    parser.add_argument("--every", type=int, default=1, help="take only each nth problem")
    parser.add_argument("--jobs", type=int, default=-1, help="processes; by default one a core")
    options = parser.parse_args()
    cases, peers = list(grid())[:: options.every], not options.no_peers
    rows = Parallel(options.jobs)(delayed(measure)(problem, peers) for _, problem in cases)
    for in_range in (True, False):
        part = [row for row in rows if row["in range"] == in_range]
        print(f"\nC max K_ii {'<=' if in_range else '>'} 1e8: {len(part)} problems")
        for column in ("ours", "solver", "plain cvxpy", "scikit-learn"):
            counts = Counter(row[column] for row in part if column in row).most_common()
            print(f"  {column:13}", ", ".join(f"{count} {name}" for name, count in counts))
    gaps = [row["audited gap"] for row in rows if "audited gap" in row]
    print(f"\nAudited gap of certified answers: median {np.median(gaps):.0e}, most {max(gaps):.1e}")
    misses = [
        f"{name}: {problem!r}: {row}"
        for (name, problem), row in zip(cases, rows, strict=True)
        if row.get("audited gap", 0) > row.get("error", 0) or _is_short_of_the_promise(problem, row)
    ]
    raise SystemExit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
