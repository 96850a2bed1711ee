"""All that a sceptic must trust. Solvers only propose, and nothing here imports one.

A proof of an optimum is a `Bracket`: the value of the returned point, the dual value of feasible
multipliers, and a bound on the rounding of both. Read in this order.

For a built-in objective, such as the soft margin:

    status             from a bracket to "certified"
    duality_gap        the bracket, from the margins and two norms
    error_bounds       those numbers, each with a proved error
    newton_decrement   the lower end, where there is no prior
    no_optimum         the checks of a witness, of a ray, and of the classes' balance

For a statement of one's own, in `statement/`:

    proof              the bracket, and when it is void
    returned_function  the scores and the length of each function, in its true kernel
    upper_bound        the statement as typed, by `interval_evaluation`
    lower_bound        the dual's value, in a program from `true_kernel`
    weak_duality       the check of multipliers that a search proposes
    farkas             the checks that it is infeasible or has a ray, with `strict_convexity`

For other answers:

    claimed_structure  that a user's `DualStructure` has the optimum of their primal
    stored_answer      the parts of a model file that its gap does not answer for
    exact_kkt          an optimum in fractions, or the ray that shows that there is none

The dispatcher gets every certificate from `Judge` in solvers/certifying.py, which only calls these.
`resolution` is no part of a proof. It says which margins a proved answer can tell apart.

What is outside this folder is taken as the definition of the problem:

- the reading of the user's data, labels and weights (`problem/posing.py`), and the way back from a
  proved point to the user's conventions (`problem/conventions.py`, `solution.py`);
- a closed form's `value`, `conjugate`, `slopes` and the like, and its `DualSet` (`losses/`). It is
  these that are proved optimal, and not the objective's `primal`, unless that is a user's;
- a kernel's values and features, its stated errors and its promises, such as `is_psd` (`kernels/`);
  the bounds that a basis puts on its own sums (`expansion/`, `_support/rounding.py`); and FLINT;
- for a statement's lower bound, the cone program that cvxpy compiles (`statements/`), and what it
  means to lie in each cone (`cones/`).

docs/solving.md and docs/statements.md list what is assumed besides. `solvers/exact/` lists what
an answer in fractions or in many digits adds.
"""

from expfam_cvx.certificate.status import CERTIFIED_GAP, LIMITED_GAP, Bracket, Certificate, proved

__all__ = ["CERTIFIED_GAP", "LIMITED_GAP", "Bracket", "Certificate", "proved"]
