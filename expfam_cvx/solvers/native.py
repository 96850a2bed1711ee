"""How the dispatcher's native rows call their algorithms, which are in hinge/ and smooth/.

A row's `run` takes the job and proposes a point. Its `refine` takes that to the last digits:

    exact_method           from any point at all; the default
    tidy                   from a hinge's optimum, which needs no more steps
    finish_from_gram       from its optimum on the Gram matrix, which may lack digits
    finish_by_active_set   from feasible multipliers of a hinge, whose bounds are right already
    round_to_bounds        the same, where the features are too many to factor

The algorithms that Numba compiles are imported on first use, so a small problem never loads it.
"""

from dataclasses import replace

import numpy as np

from expfam_cvx.expansion import Gram, Point
from expfam_cvx.expansion.gram import HELD_PATTERNS
from expfam_cvx.losses import Hinge, Smooth
from expfam_cvx.losses.kkt import WorkingSet
from expfam_cvx.solvers import refinement
from expfam_cvx.solvers.hinge.active_set import NEAR_BOUND, descend
from expfam_cvx.solvers.jobs import ProblemJob, Proposal
from expfam_cvx.solvers.smooth.conjugate_gradients import BUDGET

HANDED_ON = "left a start for the next method"


def from_start(job: ProblemJob) -> Proposal:
    """No run at all: the refinement is an exact method, and can do the whole of the work."""
    return Proposal([], job.start)


def chunking(job: ProblemJob) -> Proposal:
    from expfam_cvx.solvers.hinge.chunking import solve_by_chunking

    job.start, is_optimal = solve_by_chunking(_hinge(job), job.monitor)
    if is_optimal or job.monitor.expired:
        return Proposal([], job.start)
    return Proposal([f"chunking {HANDED_ON}"])


def coordinate_descent(job: ProblemJob) -> Proposal:
    from expfam_cvx.solvers.hinge.coordinate_descent import coordinate_descent

    job.start, is_done = coordinate_descent(_hinge(job), job.start, job.monitor)
    if is_done or job.monitor.expired or not job.has_one_cap:
        return Proposal([], job.start)
    return Proposal([f"coordinate descent {HANDED_ON}"])


def augmented_lagrangian(job: ProblemJob) -> Proposal:
    from expfam_cvx.solvers.hinge.augmented_lagrangian import augmented_lagrangian

    return Proposal([], augmented_lagrangian(_hinge(job), job.start, job.monitor))


def shrinking(job: ProblemJob) -> Proposal:
    from expfam_cvx.solvers.hinge.shrinking import solve_by_shrinking

    return Proposal([], solve_by_shrinking(_hinge(job), job.start, job.monitor))


def shrinking_on_gram(job: ProblemJob) -> Proposal:
    from expfam_cvx.solvers.hinge.shrinking import solve_by_shrinking

    by_gram = _hinge(job).by_gram()
    start = replace(job.start, theta=by_gram.space.expand(job.start.alpha))
    point = solve_by_shrinking(by_gram, start, job.monitor)
    return Proposal([], replace(point, theta=job.loss.space.expand(point.alpha)))


def exact_method(job: ProblemJob, start: Point) -> Point:
    """The active-set method for a hinge, and Newton's for a smooth loss."""
    return refinement.refine(
        _smooth(job) if job.is_smooth else job.loss, start, job.monitor, job.judge
    )


def newton_on_gram(job: ProblemJob, start: Point) -> Point:
    """K has half the digits of the features. Where those are too few, the next row has them all."""
    return refinement.refine_smooth(_smooth(job), start, job.monitor, job.judge, is_by_gram=True)


def tidy(job: ProblemJob, optimum: Point) -> Point:
    return refinement.tidy(_hinge(job), optimum, job.judge)


def finish_from_gram(job: ProblemJob, optimum: Point) -> Point:
    """K has half the digits of explicit features. If that shows, the active-set method has all."""
    if job.loss.space.features is None or refinement.is_good_enough(job.judge(optimum)):
        return tidy(job, optimum)
    return finish_by_active_set(job, optimum)


def finish_by_active_set(job: ProblemJob, near: Point) -> Point:
    return tidy(job, descend(_hinge(job), near.a, near.thresholds, job.monitor))


def round_to_bounds(job: ProblemJob, near: Point) -> Point:
    """Give it true zeros, exact balance, and b and rho in the middle of what is left open.

    Sparse features are too many to factor, so the active-set method cannot do that for them.
    """
    loss = _hinge(job)
    job.start = near
    a = loss.dual_set.restore(loss.dual_set.snap(near.a, NEAR_BOUND))
    surplus = loss.bare_surplus(near.theta)
    thresholds = WorkingSet.at(loss, a).thresholds(surplus, near.thresholds)
    alpha = loss.space.alpha(loss.scale * a)
    return tidy(job, Point(a, alpha, near.theta, thresholds[:-1], float(thresholds[-1])))


def _hinge(job: ProblemJob) -> Hinge:
    assert isinstance(job.loss, Hinge)
    return job.loss


def _smooth(job: ProblemJob) -> Smooth:
    """On many rows, a view of the loss that keeps kernel values from one step to the next."""
    loss = job.loss
    assert isinstance(loss, Smooth)
    basis = loss.space.basis
    if job.n_rows <= HELD_PATTERNS or job.is_joint or not isinstance(basis, Gram):
        return loss
    if basis.is_compiled:  # the steps keep its values themselves, in their own precision
        return loss
    return loss.part(np.arange(job.n_rows), BUDGET)
