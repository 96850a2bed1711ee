"""The report of a regularisation path."""

from expfam_cvx.analysis.paths import RegularizationPath
from expfam_cvx.report.document import Document, Facts, Heading, Table, describe
from expfam_cvx.report.solution_page import data_line, title


@describe.register
def _path(path: RegularizationPath) -> Document:
    problem, solutions = path.solutions[0].problem, path.solutions
    setting = title(problem).text.removeprefix(repr(problem.objective))
    columns = {
        path.parameter: path.values,
        "value": [solution.value for solution in solutions],
        "support": path.support_counts,
        "novel" if problem.y is None else "training error": path.training_errors,
        "status": [solution.certificate.status for solution in solutions],
    }
    return [
        Heading(f"{type(problem.objective).__name__} along {path.parameter}{setting}"),
        Facts({"data": data_line(problem)}),
        Table(columns, {"value": ".10g", "novel": ".4f", "training error": ".4f"}),
    ]
