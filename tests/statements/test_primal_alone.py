"""What a user states gets its optimum, its alphas and its proof, in the user's own coordinates."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, QuantileRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVC, NuSVR

import expfam_cvx as ef
from tests.oracle import blobs

X, y = blobs(40, d=4)
X = X + np.array([3, 0, 0, -2])  # no penalty may depend on a centring
t = X @ [1, -2, 0, 0] + np.random.default_rng(1).normal(size=40)


def hinge(m):
    return cp.sum(cp.pos(1 - m.margins))


def lp_machine(m):
    return ef.Program(minimize=cp.sum(cp.abs(m.alpha)) + 0.01 * hinge(m))


def solved(write, X=X, y=y, **options):
    solution = ef.solve(ef.Problem(write, X, y, **{"intercept": y is not None} | options))
    assert solution.certificate.status == "certified"
    return solution


def test_the_lasso_has_true_zeros():
    def lasso(m):
        return ef.Program(minimize=cp.sum_squares(m.targets - m.f) / 80 + 0.4 * cp.norm1(m.theta))

    solution, twin = solved(lasso, y=t), Lasso(0.4, tol=1e-14).fit(X, t)
    assert_allclose(
        [*solution.theta, solution.intercept], [*twin.coef_, twin.intercept_], atol=1e-9
    )
    assert (solution.theta == 0).tolist() == (twin.coef_ == 0).tolist() == [False] * 2 + [True] * 2
    assert ef.forms(solution.problem) == ("features", "dual")
    assert ef.compare(solution.problem).agree


def test_quantile_regression_is_a_linear_program():
    def pinball(m):
        return ef.Program(
            minimize=cp.sum(cp.maximum(0.8 * (m.targets - m.f), 0.2 * (m.f - m.targets)))
        )

    solution, twin = solved(pinball, y=t), QuantileRegressor(quantile=0.8, alpha=0).fit(X, t)
    assert_allclose(solution.predict(X), twin.predict(X), atol=1e-8)
    assert np.sum(ef.sparsity(solution).state == "free") == 5  # the fit passes through d + 1 rows


def test_nu_regression_with_a_variable_of_its_own():
    def nu_tube(m):
        width = cp.Variable(nonneg=True)
        outside = cp.sum(cp.pos(cp.abs(m.targets - m.f) - width))
        return ef.Program(minimize=m.squared_norm / 2 + 5 * (0.4 * m.n_samples * width + outside))

    solution = solved(nu_tube, y=t, kernel=ef.RBF(0.2))
    twin = NuSVR(nu=0.4, C=5, gamma=0.2, tol=1e-9).fit(X, t)
    assert solution.support.tolist() == twin.support_.tolist()
    assert_allclose(solution.dual_alpha[twin.support_], twin.dual_coef_[0], atol=1e-4)
    assert_allclose(solution.primal_alpha, solution.dual_alpha, atol=1e-14)


def test_poisson_regression_goes_through_exponential_cones():
    def poisson(m):
        return ef.Program(minimize=2 * m.squared_norm + cp.sum(cp.exp(m.f)) - m.targets @ m.f)

    counts = np.random.default_rng(0).poisson(np.exp(X[:, 1] / 2))
    twin = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-13).fit(X, counts)
    solution = solved(poisson, y=counts)
    assert_allclose(solution.theta, twin.coef_, atol=1e-10)
    assert_allclose(solution.dual_alpha, counts - twin.predict(X), atol=1e-9)


def test_the_softmax_in_scores():
    def softmax(m):
        own = cp.sum(cp.multiply(np.eye(3)[m.labels], m.scores))
        return ef.Program(minimize=m.squared_norm / 2 + cp.sum(cp.log_sum_exp(m.scores, 1)) - own)

    labels = np.arange(40) % 3
    twin = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, labels)
    assert_allclose(
        solved(softmax, y=labels).decision_function(X), twin.decision_function(X), atol=1e-7
    )


def test_one_against_all_in_scores_is_three_machines():
    def one_against_all(m):
        signs = 2 * np.eye(3)[m.labels] - 1
        return ef.Program(
            minimize=m.squared_norm / 2 + cp.sum(cp.pos(1 - cp.multiply(signs, m.scores)))
        )

    labels, options = np.arange(40) % 3, {"kernel": ef.RBF(0.3), "intercept": False}
    solution = solved(one_against_all, y=labels, **options)
    parts = [solved(ef.SoftMargin(), y=labels == label, **options) for label in range(3)]
    assert solution.value == pytest.approx(sum(part.value for part in parts), rel=1e-11)
    assert_allclose(solution.primal_alpha.T, [part.primal_alpha for part in parts], atol=1e-9)
    assert set(solution.support) == {row for part in parts for row in part.support}


def test_a_bound_on_the_norm_gives_the_soft_margin_of_that_norm():
    known = solved(ef.SoftMargin(2), kernel=ef.RBF(0.3))
    bound = known.primal_alpha @ ef.RBF(0.3)(X) @ known.primal_alpha

    def within_ball(m):
        return ef.Program(minimize=2 * hinge(m), subject_to=[m.squared_norm <= bound])

    found = solved(within_ball, kernel=ef.RBF(0.3))
    assert found.support.tolist() == known.support.tolist()
    assert_allclose(found.primal_alpha, known.primal_alpha, atol=1e-8)


@pytest.mark.parametrize(
    "penalty",
    [
        lambda theta: cp.sum(cp.norm(theta, 2, axis=1)),
        cp.normNuc,
        lambda theta: cp.sum(cp.power(cp.abs(theta), 1.5, approx=False)),
    ],
    ids=["second-order", "semidefinite", "power"],
)
def test_each_kind_of_cone_has_a_certificate_and_a_dual(penalty):
    def write(m):
        return ef.Program(minimize=3 * penalty(m.theta) + hinge(m))

    solution = solved(write, *blobs(24, 3, d=3))
    is_rival = solution.problem.y[:, None] != np.arange(3)
    by_hand = (
        3 * penalty(solution.theta).value + np.maximum(1 - solution.margins[is_rival], 0).sum()
    )
    assert solution.value == pytest.approx(by_hand, rel=1e-9)
    dual = ef.formulate(solution.problem, "dual").cvxpy_problem
    assert dual.solve("CLARABEL") == pytest.approx(by_hand, rel=1e-6)
    with pytest.raises(ef.InputError, match="not a quadratic or a linear program"):
        ef.sparsity(solution)


def test_alpha_is_returned_as_it_was_stated():
    def lp_machine(m):
        return ef.Program(minimize=cp.norm1(m.alpha) + hinge(m))

    solution = solved(lp_machine, kernel=ef.RBF(0.3))
    f = ef.RBF(0.3)(X) @ solution.primal_alpha + solution.intercept
    by_hand = np.abs(solution.primal_alpha).sum() + np.maximum(1 - (2 * y - 1) * f, 0).sum()
    assert solution.value == pytest.approx(by_hand, rel=1e-12)
    assert 0 < np.count_nonzero(solution.primal_alpha) < 15
    assert ef.forms(solution.problem) == ("representer", "dual")


def test_a_program_that_stalls_both_solvers_is_refined_to_the_simplex_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    X, y, kernel = scale(X[:200])[::2], y[:200:2], ef.Polynomial(3, gamma=1, coef0=1)
    solution = solved(lp_machine, X, y, kernel=kernel)
    K, signs = kernel(X), 2.0 * y[:, None] - 1
    margins = np.hstack([signs * K, -signs * K, signs, -signs, np.eye(100)])
    costs = np.repeat([1, 0, 0.01], [200, 2, 100])
    simplex = linprog(costs, -margins, -np.ones(100), method="highs-ds")
    assert solution.value == pytest.approx(simplex.fun, rel=1e-9)


def test_true_zeros_do_not_cost_the_other_alphas_their_accuracy():
    X, y = load_digits(n_class=2, return_X_y=True)
    X, y, kernel = X[:100], y[:100], ef.Polynomial(2, gamma=1, coef0=1)
    solution = solved(lp_machine, X, y, kernel=kernel)
    alpha = solution.primal_alpha
    margins = (2 * y - 1) * ((X @ X.T + 1) ** 2 @ alpha + solution.intercept)
    value = np.abs(alpha).sum() + 0.01 * np.maximum(1 - margins, 0).sum()
    assert np.count_nonzero(alpha) < 20
    assert value / solution.value == pytest.approx(1, rel=1e-9)


def test_theta_is_the_weights_even_where_features_outnumber_rows():
    def write(m):
        return ef.Program(minimize=cp.norm1(m.theta) + hinge(m))

    solution = solved(write, *blobs(10, d=30))
    by_hand = np.abs(solution.theta).sum() + np.maximum(1 - solution.margins, 0).sum()
    assert solution.value == pytest.approx(by_hand, rel=1e-12)
    with pytest.raises(ef.InputError, match="needs explicit features"):
        solved(write, kernel=ef.RBF(1))


def test_the_length_of_theta_needs_no_features():
    found = solved(
        lambda m: ef.Program(minimize=m.squared_norm / 2 + hinge(m)),
        kernel=ef.RBF(1),
    )
    assert found.support.tolist() == sorted(SVC(gamma=1, tol=1e-9).fit(X, y).support_)


def test_b_is_the_intercept_at_the_origin():
    def penalised(m):
        return ef.Program(minimize=(m.squared_norm + cp.square(m.b[1] - m.b[0])) / 2 + hinge(m))

    twin = solved(ef.SoftMargin(), kernel=ef.Linear() + 1, intercept=False)
    assert_allclose(solved(penalised).decision_function(X), twin.decision_function(X), atol=1e-10)


def test_rows_are_the_callers_numbers():
    def costly_rows(m):
        return ef.Program(
            minimize=m.squared_norm / 2 + cp.sum((m.rows % 3) @ cp.pos(1 - m.margins))
        )

    kept = np.arange(40) % 4 > 0
    twin = solved(ef.SoftMargin(), sample_weight=kept * (np.arange(40) % 3))
    assert_allclose(solved(costly_rows, sample_weight=kept).theta, twin.theta, atol=1e-10)


def test_the_ball_in_its_own_words():
    def ball(m):
        squared_radius, xi = cp.Variable(), cp.Variable(m.n_samples, nonneg=True)
        inside = m.squared_norm - 2 * m.f + m.diagonal <= squared_radius + xi
        return ef.Program(minimize=squared_radius + cp.sum(xi) / 10, subject_to=[inside])

    found, known = solved(ball, y=None), solved(ef.EnclosingBall(0.25), y=None)
    assert_allclose(found.theta, known.theta, atol=1e-9)
    with pytest.raises(ef.InputError, match="need not be its boundary"):
        found.predict(X)


@dataclass(frozen=True)
class HuberHinge(ef.Objective):
    C: float = 1
    width: float = 0.5

    def primal(self, model):
        loss = cp.sum(cp.huber(cp.pos(1 - model.margins), self.width))
        return ef.Program(minimize=model.squared_norm / 2 + self.C * loss)


def test_a_path_follows_any_field():
    problem = ef.Problem(HuberHinge(2), X, y, intercept=True)
    path = ef.regularization_path(problem, width=[0.1, 100])
    assert path.solutions[1].value == pytest.approx(solved(ef.SquaredHinge(2)).value, rel=1e-11)
    assert np.abs(path.solutions[0].dual_alpha).max() == pytest.approx(2 * 2 * 0.1)


@pytest.mark.parametrize("solver", ["OSQP", "CLARABEL", "SCS", "HIGHS"])
@pytest.mark.parametrize("form", ["representer", "factored", "dual"])
def test_a_named_form_and_solver_are_refined_too(form, solver):
    problem = ef.Problem(HuberHinge(2, 100), X[:20], y[:20], kernel=ef.RBF(1), intercept=True)
    found = ef.solve(problem, form=form, solver=solver)
    known = ef.solve(problem.replace(objective=ef.SquaredHinge(2)))
    assert (found.form, found.solver, found.certificate.status) == (form, solver, "certified")
    assert found.support.tolist() == known.support.tolist()


class Capped(ef.SoftMargin):
    def primal(self, model):
        program = super().primal(model)
        return replace(program, subject_to=[*program.subject_to, model.squared_norm <= 0.01])


@pytest.mark.parametrize("options", [{}, {"solver": "native"}, {"form": "dual"}, {"form": "loss"}])
@pytest.mark.filterwarnings("ignore:The structure of Capped is not that of its primal")
def test_a_structure_that_the_primal_does_not_confirm_is_set_aside(options):
    # theta = 0.1, and b leaves the outer points a slack of 1.6 between them, and the inner 1.8.
    problem = ef.Problem(Capped(), [[0], [1], [3], [4]], [0, 0, 1, 1], intercept=True)
    solution = ef.solve(problem, **options)
    assert solution.value == pytest.approx(0.005 + 1.6 + 1.8, rel=1e-9)
    first_run = next(each for each in solution.attempts if each.outcome != "is not installed")
    assert "does not confirm" in first_run.outcome
    assert solution.slacks is None


@pytest.mark.parametrize("error", [1e-2, 1e-7])
def test_even_a_slightly_wrong_structure_is_set_aside(error):
    class Off(ef.SoftMargin):
        def structure(self, total_weight):
            return ef.DualStructure(linear=1, row_cap=self.C * (1 + error))

    assert solved(Off(2)).value == pytest.approx(solved(ef.SoftMargin(2)).value, rel=1e-11)


def test_an_inherited_structure_does_not_decide_that_there_is_no_optimum():
    class Softened(ef.HardMargin):
        def primal(self, model):
            return ef.Program(minimize=model.squared_norm / 2 + hinge(model))

    labels = np.arange(40) // 20
    assert solved(Softened(), y=labels).value == pytest.approx(
        solved(ef.SoftMargin(), y=labels).value
    )


def test_a_confirmed_structure_keeps_the_native_route():
    class Mine(ef.MAP):
        pass

    solution = solved(Mine(), *blobs(1100), kernel=ef.RBF(1))
    assert solution.solver == "native"
    assert solution.predict_proba([[0, 0]]).sum() == pytest.approx(1)


def test_a_statement_past_the_limit_is_refused_before_k_is_built():
    problem = ef.Problem(HuberHinge(), *blobs(30_000), kernel=ef.RBF(1))
    with pytest.raises(ef.TooLargeError, match="30,000 points"):
        ef.solve(problem)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda m: None, "must return a Program"),
        (lambda m: ef.Program(maximize=-hinge(m)), "minimize="),
        (lambda m: ef.Program(minimize=cp.pos(1 - m.margins)), "Sum it"),
        (lambda m: ef.Program(minimize=cp.sqrt(m.squared_norm) + hinge(m)), "DCP"),
        (lambda m: ef.Program(minimize=hinge(m), subject_to=[True]), "must compare"),
        (lambda m: ef.Program(minimize=hinge(m) + cp.Variable(boolean=True)), "integer"),
        (lambda m: ef.Program(minimize=cp.square(cp.Variable())), "not over the problem's"),
        (lambda m: ef.Program(minimize=hinge(m) + cp.norm1(m.theta)), "needs explicit features"),
    ],
)
def test_a_bad_statement_is_refused_with_the_cause(write, message):
    with pytest.raises(ef.InputError, match=message):
        solved(write, kernel=ef.RBF(1))


def test_a_steep_cost_does_not_hide_the_residuals_of_other_variables():
    def ball(m):
        outside = cp.sum(cp.pos(m.rho + m.diagonal - 2 * m.f))
        return ef.Program(minimize=m.squared_norm - m.rho + 1e6 * outside)

    solution = solved(ball, blobs(150, d=4)[0], None, kernel=ef.RBF())
    # The support lies on the sphere, to the rounding of a sum whose terms add up to 1.
    assert_allclose(2 * solution.margins[solution.support], solution.rho + 1, rtol=0, atol=2e-15)


STEEP = {
    ef.LeastSquares: lambda residuals: cp.sum_squares(residuals),
    ef.EpsilonTube: lambda residuals: cp.sum(cp.pos(cp.abs(residuals) - 0.1)),
}


@pytest.mark.parametrize("twin", STEEP)
@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_rounding_is_measured_where_its_estimate_is_too_loose(twin, seed):
    random = np.random.default_rng(seed)
    points, noise = random.normal(size=(80, 2)), random.normal(size=80)

    def steep(m):
        return ef.Program(minimize=m.squared_norm / 2 + 1e6 * STEEP[twin](m.targets - m.f))

    solution = solved(steep, points, noise, kernel=ef.RBF())
    proved = ef.exact(solution.problem.replace(objective=twin(C=1e6)), digits=20)
    assert solution.value == pytest.approx(float(proved.value), rel=solution.certificate.error)
