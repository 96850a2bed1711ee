"""The report of a cross-validated sweep."""

from expfam_cvx.analysis.cross_validate import CrossValidation
from expfam_cvx.report.document import Document, Facts, Table, describe
from expfam_cvx.report.solution_page import data_line, title


@describe.register
def _cross_validation(sweep: CrossValidation) -> Document:
    facts = {"data": data_line(sweep.problem), "folds": f"{sweep.fold_errors.shape[1]}, stratified"}
    facts["best"] = f"{sweep.best!r}, with error {sweep.errors.min():.1%}"
    shares = {
        "error": sweep.errors,
        "best fold": sweep.fold_errors.min(axis=1),
        "worst fold": sweep.fold_errors.max(axis=1),
    }
    columns = {"objective": list(map(repr, sweep.objectives)), **shares}
    return [title(sweep.problem), Facts(facts), Table(columns, dict.fromkeys(shares, ".1%"))]
