"""A statement's weights are not dropped, and nor is a variable that it adds to its scores."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.estimators import KernelClassifier
from tests.oracle import blobs

N = 12
X, y = blobs(N)
SIGNS, THREE = 2 * y - 1, np.arange(N) % 3
Z = np.random.default_rng(0).normal(size=(N, 2))
TARGETS = X[:, 0] + Z[:, 0]
SMOOTHING = np.linalg.inv(ef.RBF(1)(Z) + 0.1 * np.eye(N))
SMOOTHING = (SMOOTHING + SMOOTHING.T) / 2
HIGH, LOW = np.nonzero(TARGETS[:, None] > TARGETS)
WEIGHTS = np.resize([1, 2, 3], N)


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def signed(scores):
    return cp.multiply(SIGNS, scores)


def own(*shape, **attributes):
    return cp.Variable(shape, name="mine", **attributes)


def solved(write, labels, variable):
    """`write` gives a loss, or a loss and its constraints."""

    def statement(m):
        loss, *limits = found if isinstance(found := write(m, variable), tuple) else [found]
        return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=limits)

    return ef.solve(ef.Problem(statement, X, labels))


def by_name(m, u):
    scores = cp.Variable(N)
    return hinge(signed(scores + u)), scores == m.f


def by_features(m, u):
    weights = cp.Variable(2, name="mine too")
    return cp.sum_squares(m.targets - m.f - u) + cp.norm1(weights), u == Z @ weights


def softmax(m, u):
    scores = m.scores + u[None, :]
    likelihood = cp.sum(cp.log_sum_exp(scores, axis=1)) - cp.sum(
        cp.multiply(np.eye(3)[THREE], scores)
    )
    return likelihood + cp.sum_squares(u)


def chain(m, u):
    """Each two rows are a sequence, and every labelling of it is listed."""
    rivals = [m.scores[::2, a] + m.scores[1::2, b] + u[a, b] for a, b in np.ndindex(3, 3)]
    at_tokens = m.scores[np.arange(N), THREE]
    given = at_tokens[::2] + at_tokens[1::2] + u[THREE[::2], THREE[1::2]]
    is_wrong = np.arange(9)[:, None] != 3 * THREE[::2] + THREE[1::2]
    return cp.sum(cp.max(cp.vstack(rivals) + is_wrong, axis=0) - given) + cp.sum_squares(u)


def forward(m, u):
    """The likelihood of one chain, whose log-partition function comes by a recursion."""
    moves = cp.Variable((3, 3))
    steps = [
        u[1:, b] >= m.scores[1:, b] + cp.log_sum_exp(u[:-1] + moves[None, :, b], axis=1)
        for b in range(3)
    ]
    given = cp.sum(m.scores[np.arange(N), THREE]) + cp.sum(moves[THREE[:-1], THREE[1:]])
    return cp.log_sum_exp(u[-1]) - given + cp.sum_squares(moves), u[0] >= m.scores[0], *steps


ADDED = {
    "a recursion": (forward, THREE, own(N, 3)),
    "transitions": (chain, THREE, own(3, 3)),
    "an intercept": (lambda m, u: hinge(signed(m.f + u)), y, own()),
    "in the margins": (lambda m, u: hinge(m.margins[:, 0] + m.y * u), y, own()),
    "penalised and boxed": (lambda m, u: hinge(signed(m.f + u)) + u**2, y, own(bounds=[-1, 1])),
    "with a sign": (lambda m, u: hinge(signed(m.f + u)), y, own(nonneg=True)),
    "logistic": (lambda m, u: cp.sum(cp.logistic(m.f + u)) - y @ (m.f + u), y, own()),
    "beside f alone": (lambda m, u: hinge(signed(m.f + u)) + cp.sum_squares(m.f), y, own()),
    "through a name": (by_name, y, own()),
    "a second function": (lambda m, u: hinge(signed(m.f + Z @ u)) + cp.norm1(u), y, own(2)),
    "a matrix": (
        lambda m, u: hinge(signed(m.f + cp.sum(cp.multiply(Z @ u, Z), axis=1))) + cp.sum_squares(u),
        y,
        own(2, 2, symmetric=True),
    ),
    "at the rows": (lambda m, u: hinge(signed(m.f + u)) + cp.quad_form(u, SMOOTHING), y, own(N)),
    "for each class": (softmax, THREE, own(3)),
    "in squares": (lambda m, u: cp.sum_squares(m.targets - m.f - u), TARGETS, own()),
    "in a tube": (lambda m, u: cp.sum(cp.pos(cp.abs(m.targets - m.f - u) - 0.1)), TARGETS, own()),
    "on one side": (
        lambda m, u: cp.sum(cp.pos(m.targets - m.f - u) + (m.f + u) / 2),
        TARGETS,
        own(),
    ),
    "on one side, beside f alone": (
        lambda m, u: (cp.sum(cp.pos(m.targets - m.f - u) + (m.f + u) / 2), cp.sum(m.f) == 0),
        TARGETS,
        own(),
    ),
    "on one side, by hand": (
        lambda m, u: cp.sum(cp.pos(m.targets - X @ m.theta - u) + (X @ m.theta + u) / 2),
        TARGETS,
        own(),
    ),
    "by hand, beside f": (
        lambda m, u: (hinge(signed(X @ m.theta + u)), Z[:, 0] @ m.f <= 1),
        y,
        own(),
    ),
    "in one class's cost": (
        lambda m, u: cp.sum(cp.logistic((m.f + u)[y == 0])) - cp.sum((m.f + u)[y == 1]) / 2,
        y,
        own(),
    ),
    "beside a loose floor": (lambda m, u: (hinge(signed(m.f + u)), m.margins >= -10), y, own()),
    "in a rate": (lambda m, u: cp.sum(cp.exp(m.f + u)) - m.targets @ (m.f + u), 1.0 * THREE, own()),
    "by features": (by_features, TARGETS, own(N)),
    "a trend": (lambda m, u: cp.sum_squares(m.targets - m.f - u) + cp.tv(u), TARGETS, own(N)),
    "to novelty": (
        lambda m, u: cp.sum(cp.pos(m.rho - m.f - Z @ u)) - m.rho + cp.norm2(u),
        None,
        own(2),
    ),
}


@pytest.mark.filterwarnings("ignore:statement does not use model.margins")
@pytest.mark.parametrize("case", ADDED.values(), ids=ADDED)
def test_a_variable_that_is_added_to_the_scores_is_named(case):
    solution = solved(*case)
    for predict in (solution.predict, solution.decision_function):
        with pytest.raises(ef.InputError, match=r"adds mine( too)? to the scores"):
            predict(X)
    assert "certified" in str(solution)


def test_rho_is_no_intercept():
    solution = solved(lambda m, _: hinge(signed(m.f - m.rho)), y, None)
    with pytest.raises(ef.InputError, match=r"adds model\.rho"):
        solution.predict(X)


def privileged(m, u):
    slacks = Z @ u + cp.Variable()
    return cp.sum_squares(u) + cp.sum(slacks), signed(m.f) >= 1 - slacks, slacks >= 0


def ordinal(m, u):
    above, below = m.targets > 0, m.targets < 2
    return hinge(m.f[above] - u[THREE[above] - 1]) + hinge(u[THREE[below]] - m.f[below])


def two_widths(m, u):
    return u[0] + 2 * u[1], m.targets - m.f <= u[0], m.f - m.targets <= u[1]


def one_by_one(m, _):
    slacks = [cp.Variable(nonneg=True) for _ in range(N)]
    return sum(slacks), *(m.margins[i] >= 1 - slack for i, slack in enumerate(slacks))


def one_against_all(m, u):
    return cp.sum(cp.pos(u - cp.multiply(2 * np.eye(3)[THREE] - 1, m.scores))) - u


HARMLESS = {
    "slacks": (lambda m, u: (cp.sum(u), signed(m.f) >= 1 - u), y, own(N, nonneg=True)),
    "of several classes": (lambda m, u: (cp.norm1(u), m.margins >= 1 - u[:, None]), THREE, own(N)),
    "in a budget": (lambda m, u: (0, m.margins[:, 0] >= 1 - u, cp.norm1(u) <= 9), y, own(N)),
    "correlated": (lambda m, u: (cp.quad_form(u, SMOOTHING), signed(m.f) >= 1 - u), y, own(N)),
    "one by one": (one_by_one, y, None),
    "residuals": (lambda m, u: (cp.sum_squares(u), m.y - m.f == u), y, own(N)),
    "a function": (privileged, y, own(2)),
    "a margin": (lambda m, u: cp.sum(cp.pos(u - m.margins)) - u, y, own()),
    "a smooth margin": (lambda m, u: cp.sum(cp.logistic(u - m.margins)) - u, y, own()),
    "in scores": (one_against_all, THREE, own()),
    "class means": (lambda m, u: cp.sum_squares(m.f - u[y]) + u[0] - u[1], y, own(2)),
    "a limit": (lambda m, u: (hinge(m.margins) + u, cp.abs(Z[:, 0] @ m.f) <= u), y, own()),
    "a limit beside a likelihood": (
        lambda m, u: (
            cp.sum(cp.logistic(m.f)) - y @ m.f + u,
            -u <= Z[:, 0] @ m.f,
            Z[:, 0] @ m.f <= u,
        ),
        y,
        own(),
    ),
    "a range": (lambda m, u: (hinge(m.margins) + u[1] - u[0], u[0] <= m.f, m.f <= u[1]), y, own(2)),
    "a mean": (lambda m, u: hinge(m.margins) + cp.sum_squares(m.f - u), y, own()),
    "a ceiling": (lambda m, u: (cp.norm1(m.targets - m.f) + u, m.f <= u), TARGETS, own()),
    "a tail": (lambda m, u: (hinge(m.margins), u + cp.sum(cp.pos(m.f[:5] - u)) <= 1), y, own()),
    "a prior's mean": (
        lambda m, u: cp.sum(cp.exp(m.f)) - m.targets @ m.f + cp.sum_squares(m.theta - u),
        1.0 * THREE,
        own(),
    ),
    "a named sum": (lambda m, u: (hinge(m.margins) + u**2, Z[:, 0] @ m.f == u), y, own()),
    "a width": (lambda m, u: u + cp.sum(cp.pos(cp.abs(m.targets - m.f) - u)), TARGETS, own()),
    "two widths": (two_widths, TARGETS, own(2)),
    "outliers": (lambda m, u: cp.sum_squares(m.targets - m.f - u) + cp.norm1(u), TARGETS, own(N)),
    "split": (
        lambda m, u: (cp.sum(u), m.targets - m.f == u[0] - u[1]),
        TARGETS,
        own(2, N, nonneg=True),
    ),
    "pairs": (
        lambda m, u: (cp.norm1(u), (m.f - 0 * m.targets)[HIGH] - m.f[LOW] >= 1 - u),
        TARGETS,
        own(len(LOW)),
    ),
    "ordinal": (ordinal, 1.0 * THREE, own(2)),
    "for novelty": (lambda m, u: (cp.sum(u) - m.rho, m.f >= m.rho - u), None, own(N, nonneg=True)),
}


@pytest.mark.parametrize("case", HARMLESS.values(), ids=HARMLESS)
def test_slacks_and_thresholds_go_on_predicting(case):
    solution = solved(*case)
    scores = X @ solution.theta - (solution.rho or 0)
    assert_allclose(solution.decision_function(X), scores, atol=1e-9)
    assert len(solution.predict(X)) == N


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (
            lambda m, u: cp.sum(cp.pos(u - m.f)) / 3 - u,
            "model.rho for the threshold in place of mine",
        ),
        (lambda m, u: hinge(m.f), "A fixed one is a constraint"),
    ],
)
def test_novelty_needs_its_threshold(write, message):
    solution = solved(write, None, own())
    assert_allclose(solution.decision_function(X), X @ solution.theta, atol=1e-12)
    with pytest.raises(ef.InputError, match=message):
        solution.predict(X)


def unweighted(m):
    return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins))


def with_loose_slacks(m):
    loss, *limits = one_by_one(m, None)
    return ef.Program(minimize=m.squared_norm + loss, subject_to=limits)


def in_a_budget(m):
    return ef.Program(minimize=m.squared_norm, subject_to=[hinge(m.margins) <= 9])


@pytest.mark.parametrize("job", [ef.solve, ef.exact, ef.derive_dual, ef.compare, ef.formulate])
@pytest.mark.parametrize("write", [unweighted, with_loose_slacks, in_a_budget])
@pytest.mark.parametrize("weights", [WEIGHTS, np.full(N, 2)])
def test_weights_that_would_be_ignored_are_refused(job, write, weights):
    with pytest.raises(ef.InputError, match=r"model\.weights @ losses"):
        job(ef.Problem(write, X, y, sample_weight=weights))


def test_so_are_class_weights():
    with pytest.raises(ef.InputError, match=r"model\.weights"):
        KernelClassifier(unweighted, class_weight={0: 3}).fit(X, y)


def test_weights_as_the_message_says_are_repeats():
    def weighted(m):
        return ef.Program(minimize=m.squared_norm / 2 + cp.sum(m.weights @ cp.pos(1 - m.margins)))

    for weights, write in ((WEIGHTS, weighted), (WEIGHTS % 2, unweighted)):
        found = ef.solve(ef.Problem(write, X, y, sample_weight=weights))
        repeated = ef.solve(ef.Problem(unweighted, X.repeat(weights, axis=0), y.repeat(weights)))
        assert_allclose(found.theta, repeated.theta, atol=1e-12)


@pytest.mark.parametrize(
    "limits",
    [
        lambda m, _: [m.margins >= 1],
        lambda m, _: [cp.min(m.margins) >= 1],
        lambda m, u: [m.margins >= u, u >= 1],
    ],
)
def test_a_hard_margin_has_no_use_for_weights(limits):
    def hard(m):
        return ef.Program(minimize=m.squared_norm / 2, subject_to=limits(m, own()))

    assert ef.solve(ef.Problem(hard, [[-1], [1]], [0, 1], sample_weight=[2, 5])).value == 0.5
