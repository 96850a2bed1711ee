"""Questions about a problem or its solution, with a subpackage for each.

    agreement/      compare
    equalities/     identities
    support/        sparsity
    verification/   verify
    rational/       exact
    sweeps/         regularization_path and cross_validate

They share `optima/` (the set of all optima), `mistakes.py` (which rows a solution gets wrong)
and `refitting.py` (solving again). `predictions.py` is the predict command's result.
"""
