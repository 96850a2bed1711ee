"""Whether there is an optimum. Start at `refusals`, which raises the errors.

- `witnesses`, `rays`: which search a built-in objective gets, and which check.
- `separation`: those searches in floats.
- `whole_numbers`: their last steps, in exact arithmetic.
- `related_rows`: the rows worth searching, where the features are too many.
- `farkas_search`: the searches for a statement.

All of these only propose. `certificate/no_optimum.py` and `certificate/statement/farkas.py` check.
"""

from expfam_cvx.solvers.existence.refusals import (
    has_loose_intercept,
    require_attained,
    require_optimum,
    require_solvable,
)

__all__ = ["has_loose_intercept", "require_attained", "require_optimum", "require_solvable"]
