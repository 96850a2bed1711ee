"""The list of claims, and the report of checking each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import check_number
from expfam_cvx.analysis.identities import likelihoods, margins, other_models, outliers
from expfam_cvx.analysis.identities.study import Claim, Study
from expfam_cvx.errors import ExpfamError, InputError, NotSeparableError
from expfam_cvx.kernels import Joint, Linear
from expfam_cvx.kernels.kernel import KernelLike
from expfam_cvx.objectives import OneClass, SoftMargin
from expfam_cvx.objectives.objective import check_nu
from expfam_cvx.problem import Problem

CLAIMS = [
    likelihoods.softmax_is_sigmoid,
    margins.soft_margin_is_ranking,
    margins.per_class_is_signed,
    likelihoods.likelihood_is_entropy,
    likelihoods.moments_match,
    likelihoods.moments_differ_by_theta,
    margins.soft_margin_becomes_hard,
    margins.margin_is_hull_distance,
    outliers.one_class_is_novelty,
    outliers.one_class_is_enclosing_ball,
    margins.nu_margin_is_soft_margin,
    margins.squared_hinge_is_hard_margin,
    margins.tube_is_soft_margin,
    likelihoods.soft_margin_is_cold_limit,
    margins.slack_bounds_error,
    margins.slacks_bound_ranking_error,
    outliers.nu_bounds_outliers,
    outliers.nu_bounds_support,
    other_models.regression_forms_agree,
    other_models.ridge_is_process_mean,
    other_models.regressions_share_an_equation,
    other_models.evidence_is_that_of_the_process,
    other_models.shared_covariance_is_linear,
    other_models.one_token_chains_are_softmax,
    other_models.novikoff_bounds_mistakes,
]


@dataclass(frozen=True, eq=False)
class Identity:
    """A claim and its two sides. Where it does not apply, `holds` is None and `reason` says why."""

    name: str
    claim: str
    holds: bool | None = None
    left: float | None = None
    right: float | None = None
    parameters: str = ""
    """The change of parameters, with this data's numbers."""
    reason: str = ""
    details: Mapping[str, Any] | None = field(default=None, repr=False)
    """Columns of numbers behind the two sides, such as observed and expected features."""


@dataclass(frozen=True, eq=False, repr=False)
class Identities(Tabular):
    """Every claim on one set of data. It iterates over `rows`, and is indexed by place or name."""

    rows: tuple[Identity, ...]
    kernel: str
    intercept: bool
    _problem: Problem = field(repr=False)
    """One on the same data, which knows the names of its features."""

    @property
    def hold(self) -> bool:
        """Whether every claim that applies holds."""
        return all(row.holds is not False for row in self.rows)

    def __iter__(self) -> Iterator[Identity]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: int | str) -> Identity:
        return {row.name: row for row in self}[key] if isinstance(key, str) else self.rows[key]

    def __repr__(self) -> str:
        count = [row.holds for row in self].count
        return f"<Identities: {count(True)} hold, {count(False)} fail, {count(None)} do not apply>"


def identities(
    X: Any,
    y: Any = None,
    *,
    classes: Any = None,
    kernel: KernelLike = Linear(),  # noqa: B008 (kernels are immutable)
    intercept: bool = False,
    sample_weight: Any = None,
    C: float = 1,
    sigma2: float = 1,
    nu: float = 0.5,
) -> Identities:
    """Solve both sides of each identity between objectives, and of each bound, on this data.

    The data are as for `Problem`. Without `y`, only the claims about novelty apply. `C`, `sigma2`
    and `nu` are the parameters of one side, from which those of the other follow.
    """
    check_number("C", C, above=0)
    check_number("sigma2", sigma2, above=0)
    check_nu(nu)
    if isinstance(kernel, Joint):
        raise InputError("The identities change the coding, which joint features do not have.")
    objective = OneClass() if y is None else SoftMargin()
    base = Problem(
        objective,
        X,
        y,
        classes=classes,
        kernel=kernel,
        intercept=intercept,
        sample_weight=sample_weight,
    )
    study = Study(base, float(C), float(sigma2), float(nu))
    rows = tuple(_checked(claim, study) for claim in CLAIMS)
    return Identities(rows, repr(base.kernel), base.intercept, base)


def _checked(claim: Claim, study: Study) -> Identity:
    try:
        sides = claim.check(study)
    except NotSeparableError:
        reason = "The classes are not separable, so there is no hard margin."
        return Identity(claim.name, claim.text, reason=reason)
    except ExpfamError as error:
        return Identity(claim.name, claim.text, reason=str(error))
    numbers = float(sides.left), float(sides.right)
    return Identity(
        claim.name, claim.text, bool(sides.holds), *numbers, sides.parameters, "", sides.details
    )
