"""Model files of statements: what they predict, hold and refuse; and those that keep `extra`."""

import contextlib
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from tests import machines
from tests.io.editing import edit, seal
from tests.machines import EXTRA, GRADES, MACHINES, NARROW, NEW, SIGNAL, WIDE, X, Y, Z, hinge

VERSION_4 = Path(__file__).parent / "version_4"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def solved(write, *arguments, **options):
    return ef.solve(machines.problem_of(write, *arguments, **options))


def reloaded(solution, path, new=NEW):
    """It is checked to score as the solution does, and to be saved again as it was."""
    ef.save(solution, path)
    model = ef.load(path)
    assert_allclose(model.decision_function(new), solution.decision_function(new), atol=1e-13)
    content = path.read_bytes()
    ef.save(model, path)
    assert path.read_bytes() == content
    return model


def contents(path):
    with np.load(path) as archive:
        return dict(archive)


@pytest.mark.parametrize("kernel", [NARROW, ef.Polynomial(2)], ids=["rbf", "explicit"])
@pytest.mark.parametrize("write", [each for each in MACHINES if each is not machines.partly_linear])
def test_each_machine_predicts_as_it_did(write, kernel, path):
    solution = solved(write, kernel)
    model = reloaded(solution, path)
    assert str(model).startswith(f"{write.__name__}, kernel")
    assert model.certificate == solution.certificate
    assert ef.same_classifier(model, solution).factor == pytest.approx(1)
    if write is not machines.density:
        assert_allclose(model.predict(NEW), solution.predict(NEW), atol=1e-13)


def test_the_manual_s_formula_gives_the_scores(path):
    solution = solved(machines.only_further)
    ef.save(solution, path)
    held = contents(path)
    manifest = json.loads(held.pop("model.json"))
    assert [term["kernel"]["name"] for term in manifest["terms"]] == ["rbf", "linear"]
    scores = NARROW(NEW, held.pop("term_0/X")) @ held.pop("term_0/coefficients")
    scores += NEW @ held.pop("term_1/theta") + held.pop("intercept")
    assert_allclose(scores, solution.predict(NEW))
    assert (manifest["version"], list(held)) == (4, ["SHA256SUMS"])


def test_nothing_is_held_that_no_prediction_reads(path):
    ef.save(solved(machines.svm_plus), path)
    arrays = contents(path).keys() - {"model.json", "SHA256SUMS"}
    assert arrays == {"X", "coefficients", "intercept", "classes"}
    assert set(map(tuple, contents(path)["X"])) <= set(map(tuple, X))
    ef.save(solved(machines.idle_kernel), path)
    assert "term_1/X" not in contents(path)


def pushed(m, points, price=1):
    return ef.Program(minimize=m.squared_norm + hinge(m.margins) + price * cp.norm1(m.at(points)))


@dataclass(frozen=True)
class Pushed(ef.Objective):
    points: np.ndarray
    price: float = 2

    def primal(self, model):
        return pushed(model, self.points, self.price)


@pytest.mark.parametrize(
    ("objective", "name"),
    [
        (partial(pushed, points=Z, price=0.5), "pushed(points=..., price=0.5)"),
        (Pushed(Z), "Pushed(points=..., price=2)"),
    ],
)
def test_a_name_has_no_data_in_it(objective, name, path):
    model = reloaded(ef.solve(ef.Problem(objective, X, Y)), path)
    assert repr(model).startswith(f"<TrainedModel of {name}: value")
    with pytest.raises(ef.InputError, match="only the name of"):
        ef.solve(ef.Problem(model.outline.objective, X, Y))


def test_a_subclass_keeps_its_probabilities_and_its_ball(path):
    class Logistic(ef.MAP):
        pass

    class Ball(ef.EnclosingBall):
        pass

    solution = ef.solve(ef.Problem(Logistic(), X, GRADES))
    assert_array_equal(reloaded(solution, path).predict_proba(NEW), solution.predict_proba(NEW))
    twin = ef.solve(ef.Problem(ef.EnclosingBall(0.3), X))
    model = reloaded(ef.solve(ef.Problem(Ball(0.3), X)), path)
    assert_allclose(model.decision_function(NEW), twin.decision_function(NEW))


def test_refusals_to_predict_are_not_lost(path):
    def own_intercept(m):
        b = cp.Variable(name="b")
        return ef.Program(minimize=m.squared_norm + hinge(cp.multiply(m.y, m.f + b)))

    with pytest.raises(ef.InputError, match=r"could predict nothing.*decision=lambda Z"):
        ef.save(ef.solve(ef.Problem(own_intercept, X, Y)), path)
    with pytest.raises(ef.InputError, match=r"density does not use model\.rho"):
        reloaded(solved(machines.density), path).predict(NEW)


def test_the_data_are_refused_and_not_offered(path):
    solution = solved(machines.robust)
    with pytest.raises(ef.InputError, match=r"cannot be saved with its data.*Leave out with_data"):
        ef.save(solution, path, with_data=True)
    model = reloaded(solution, path)
    for use in (lambda each: each.variables, ef.sparsity, partial(ef.plot.save, path="model.png")):
        with pytest.raises(ef.InputError, match="again, and use that solution"):
            use(model)


def deciding(decide, y=SIGNAL, points=X, kernel=NARROW, **options):
    """Ridge regression with two functions and an intercept, which predicts as it is told."""

    def write(m):
        g = m.function(WIDE, m.extra["x"] if m.extra else None, intercept=True)
        b = cp.Variable(name="b")
        loss = hinge(m.margins) if y is GRADES else cp.sum_squares(m.targets - m.f - g.f)
        cost = m.squared_norm + g.squared_norm + loss + cp.square(b - 2) + cp.sum_squares(g.f - 1)
        return ef.Program(minimize=cost, decision=lambda Z: decide(m, g, b, Z))

    return ef.solve(ef.Problem(write, points, y, kernel=kernel, intercept=True, **options))


@pytest.mark.parametrize(
    "decide",
    [
        lambda m, g, b, Z: (b * m.at(Z) - g.at(Z) / 3 + m.at(Z)) / m.norm + cp.exp(b),
        lambda m, g, b, Z: m.at(Z) - cp.max(g.at(NEW)) - cp.mean(m.f),
        lambda m, g, b, Z: cp.vstack([m.at(Z), g.at(Z)]).T @ np.array([0.3, 0.7]),
        lambda m, g, b, Z: cp.sum(cp.vstack([m.at(Z), b * np.ones(len(Z))]), axis=0),
        lambda m, g, b, Z: b * np.ones(Z.shape[0]),
    ],
)
def test_any_spelling_of_a_linear_decision_is_saved(decide, path):
    assert reloaded(deciding(decide), path).theta is None


def test_a_large_constant_costs_the_slopes_no_digits(path):
    solution = deciding(lambda m, g, b, Z: m.at(Z) / 3 + 1e12)
    ef.save(solution, path)
    wanted = solution.primal_alpha / 3
    assert_allclose(contents(path)["term_0/coefficients"], wanted, rtol=1e-15)


@pytest.mark.parametrize("coding", [None, [[1, 0], [0, 2], [-1, -1]]])
def test_scores_of_several_classes_may_be_mixed(coding, path):
    def decide(m, g, b, Z):
        mixed = m.at(Z) @ np.arange(9).reshape(3, 3) + cp.cumsum(m.at(Z)[:, ::-1], axis=1)
        return mixed + cp.broadcast_to(g.at(Z)[:, None], (len(Z), 3)) + b * np.array([[1, 0, 2]])

    reloaded(deciding(decide, GRADES, coding=coding), path)


def peeking(m, g, b, Z):
    with contextlib.suppress(TypeError):
        return m.at(Z) + (Z > 100).sum(axis=1)
    return m.at(Z)


@pytest.mark.parametrize(
    ("decide", "words"),
    [
        (lambda m, g, b, Z: m.at(Z) + b * Z[:, 0], "uses Z otherwise"),
        (lambda m, g, b, Z: m.at(Z) + m.at(-Z), "uses Z otherwise"),
        (lambda m, g, b, Z: m.at(np.asarray(Z)), "uses Z otherwise"),
        (lambda m, g, b, Z: m.at(Z) + np.sum(Z == 7), "uses Z otherwise"),
        (lambda m, g, b, Z: m.at(Z) * isinstance(Z, np.ndarray), "uses Z otherwise"),
        (peeking, "uses Z otherwise"),
        (lambda m, g, b, Z: cp.minimum(m.at(Z), 1e9), "is not linear"),
        (lambda m, g, b, Z: cp.multiply(m.at(Z), g.at(Z)), "is not linear"),
        (lambda m, g, b, Z: m.at(Z) * 1e290, "has numbers that are too large"),
    ],
)
def test_any_other_decision_is_refused(decide, words, path):
    with pytest.raises(ef.InputError, match=f"write cannot be saved: its decision= .*{words}"):
        ef.save(deciding(decide), path)
    assert not path.exists()


def test_a_decision_without_a_value_is_refused(path):
    with pytest.raises(ef.InputError, match="decision= gives NaN"):
        ef.save(deciding(lambda m, g, b, Z: m.at(Z) + cp.log(-b)), path)
    assert not path.exists()


def both(m, g, b, Z):
    return m.at(Z) + g.at(Z)


@pytest.mark.parametrize("extra", [None, {"x": X}], ids=["shared X", "own X"])
def test_each_term_takes_raw_columns_in_its_own_units(extra, path):
    table = pd.DataFrame(X, columns=["a", "b"])
    recipe = ef.Preprocessing.fit(table, standardize=True)
    weights = np.ones(30) * (np.arange(30) > 3)
    solution = deciding(
        both, SIGNAL, table, preprocessing=recipe, extra=extra, sample_weight=weights
    )
    reloaded(solution, path, pd.DataFrame(NEW, columns=["b", "a"]))
    assert len(contents(path)["term_0/X"]) == len(contents(path)["term_1/X"]) == 26


@pytest.mark.parametrize("kernel", [NARROW, ef.Linear()])
def test_sparse_rows_stay_sparse(kernel, path):
    rows = scipy.sparse.random_array((37, 40_000), density=1e-3, format="csr", random_state=0)
    solution = deciding(both, SIGNAL, rows[:30], kernel)
    assert scipy.sparse.issparse(solution.problem.data)
    for new in (rows[30:], rows[30:].toarray()):
        reloaded(solution, path, new)
    assert ("term_0/X_data" in contents(path)) == (kernel is NARROW)


def test_a_precomputed_kernel_with_an_intercept_of_one_s_own(path):
    options = {"kernel": ef.Precomputed(), "extra": {"x": X}}
    solution = deciding(lambda m, g, b, Z: m.at(Z) + b, SIGNAL, NARROW(X), **options)
    reloaded(solution, path, NARROW(NEW, X))


def test_a_kernel_of_one_s_own_matters_only_if_it_predicts(path):
    def write(m, share):
        g = m.function(lambda A, B: A @ B.T)
        cost = m.squared_norm + g.squared_norm + cp.sum_squares(m.targets - m.f - g.f)
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) + share * g.at(Z))

    reloaded(ef.solve(ef.Problem(partial(write, share=0), X, SIGNAL)), path)
    with pytest.raises(ef.InputError, match="Use built-in kernels"):
        ef.save(ef.solve(ef.Problem(partial(write, share=1), X, SIGNAL)), path)


def test_a_boundary_of_one_s_own_keeps_its_rows_normal(path):
    def own_threshold(m):
        r = cp.Variable(name="r")
        cost = m.squared_norm / 2 - r + cp.sum(cp.pos(r - m.f)) / (0.35 * m.n_samples)
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) - r)

    model = reloaded(ef.solve(ef.Problem(own_threshold, X, kernel=NARROW)), path)
    twin = ef.solve(ef.Problem(ef.OneClass(0.35), X, kernel=NARROW))
    assert_array_equal(model.predict(X), twin.predict(X))


def test_extra_is_kept_with_the_data_and_only_so(path):
    extra = EXTRA | {"../site": pd.Series(["north", "south", "east"] * 10)}
    solution = ef.solve(ef.Problem(ef.SoftMargin(), X, Y, extra=extra))
    ef.save(solution, path, with_data=True)
    kept = ef.load(path).problem.extra
    assert {name: kept[name].tolist() for name in kept} == {n: extra[n].tolist() for n in extra}
    assert json.loads(contents(path)["model.json"])["version"] == 4
    ef.save(solution, path)
    assert json.loads(contents(path)["model.json"])["version"] == 3
    assert not any("extra" in name for name in contents(path))
    mixed = solution.problem.replace(extra={"tag": [None, "a"] * 15})
    with pytest.raises(ef.InputError, match=r"extra\['tag'\] holds Python objects"):
        ef.save(ef.solve(mixed), path, with_data=True)


def test_files_of_version_4_still_open():
    """(f - 3)^2 + |theta|^2 + |theta'|^2 at x = 1 gives each of the two functions f = 1 there."""
    model = ef.load(VERSION_4 / "sum.npz")
    assert_allclose(model.predict([[1], [2]]), [2, 2 + np.exp(-1)])
    assert ef.load(VERSION_4 / "extra.npz").problem.extra["site"].tolist() == ["a", "b"]


def first_term(**changes):
    return {"terms": lambda terms: [terms[0] | changes, *terms[1:]]}


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("sum", {"term_1/X": lambda _: None}, "Term 1 lacks 'X'"),
        ("sum", {"term_1/coefficients": lambda c: c * np.nan}, "term 1: coefficients .* finite"),
        ("sum", {"term_0/theta": lambda theta: theta[1:]}, "term 0: theta has shape"),
        ("sum", {"terms": lambda terms: terms * 2}, "Term 2 lacks"),
        ("sum", {"terms": lambda terms: terms[:1]}, "no term 1"),
        ("sum", {"terms": 3}, "terms are not a list"),
        ("sum", first_term(scaled="no"), "scaled must be true or false"),
        ("sum", first_term(kernel={"name": "os.system"}), "not one of linear"),
        ("sum", {"statement": lambda s: s | {"task": "ranking"}}, "not one of the tasks"),
        ("sum", {"statement": lambda s: s | {"task": "classification"}}, "needs labels"),
        ("sum", {"statement": lambda s: s | {"name": 3}}, "where text must be"),
        ("sum", {"statement": lambda s: s | {"gain": None}}, "gain must be"),
        ("extra", {"extra_0": lambda _: None}, "lacks 'extra_0'"),
        ("extra", {"extra_0": lambda site: site[1:]}, r"extra\['site'\] has the shape"),
    ],
)
def test_damage_is_named(name, changes, message, path):
    path.write_bytes((VERSION_4 / f"{name}.npz").read_bytes())
    edit(path, **changes)
    if name == "sum":
        with pytest.raises(ef.InputError, match="has been changed since it was saved"):
            ef.load(path)
        seal(path)
    with pytest.raises(ef.InputError, match=f"is damaged.*{message}"):
        ef.load(path)
