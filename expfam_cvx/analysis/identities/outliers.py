"""Identities and bounds of novelty detection."""

import cvxpy as cp
import numpy as np

from expfam_cvx.analysis.identities.study import (
    LEAST_ERROR,
    DoesNotApply,
    Sides,
    Study,
    answer,
    claim,
    length,
    norm,
    radius,
    same_theta,
)
from expfam_cvx.analysis.mistakes import training_error, weighted_share
from expfam_cvx.objectives import Model, Novelty, OneClass, Program
from expfam_cvx.solution import point_of


@claim("one-class = novelty", "OneClass(ν) has the θ of Novelty at its own ρ, with σ² = 1/(νm).")
def one_class_is_novelty(study: Study) -> Sides:
    one_class = study.solve(OneClass(study.nu))
    if not one_class.rho or norm(one_class) <= radius(one_class):
        raise DoesNotApply("It needs ρ > 0, but the origin lies amid the data. Use an RBF kernel.")
    rho, sigma2 = one_class.rho, 1 / (study.nu * study.total_weight)
    novelty = study.solve(Novelty(rho, sigma2))
    parameters = f"ν = {study.nu:g}, ρ = {rho:.6g}, σ² = {sigma2:.6g}"
    return Sides(norm(one_class), norm(novelty), same_theta(one_class, novelty), parameters)


@claim(
    "one-class = ball",
    "Where k(x, x) is constant, the θ of OneClass(ν) is the centre of the soft enclosing ball.",
)
def one_class_is_enclosing_ball(study: Study) -> Sides:
    one_class = study.solve(OneClass(study.nu))
    basis = one_class.problem.space.basis
    if np.ptp(basis.diagonal) > LEAST_ERROR * basis.diagonal.max():
        raise DoesNotApply("k(x, x) is not constant on this data. It is for an RBF kernel.")

    def ball(model: Model) -> Program:
        """Support vector data description. Its centre is theta."""
        offset, xi = cp.Variable(), cp.Variable(model.n_samples)
        price = model.weights / (study.nu * study.total_weight)
        # |phi - theta|^2 <= R^2 + xi, with offset = R^2 - |theta|^2, is linear.
        return Program(
            minimize=offset + model.squared_norm + price @ xi,
            margin=basis.diagonal - 2 * model.f <= offset + xi,
            subject_to=[xi >= 0],
        )

    centre = answer(one_class.problem, ball)
    distance = np.linalg.norm(centre.u - basis.factor.coordinates(point_of(one_class).theta))
    holds = distance <= centre.error**0.5 + radius(one_class)
    return Sides(norm(one_class), length(centre.u), holds, f"ν = {study.nu:g}")


@claim("outliers <= nu", "OneClass(ν) calls at most a share ν of the rows novel.")
def nu_bounds_outliers(study: Study) -> Sides:
    share = training_error(study.solve(OneClass(study.nu)))
    return Sides(share, study.nu, share <= study.nu * (1 + LEAST_ERROR))


@claim("nu <= support", "At least a share ν of the rows are support vectors of OneClass(ν).")
def nu_bounds_support(study: Study) -> Sides:
    solution = study.solve(OneClass(study.nu))
    share = weighted_share(solution.problem, solution.support)
    return Sides(study.nu, share, study.nu <= share * (1 + LEAST_ERROR))
