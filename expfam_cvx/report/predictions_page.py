"""The reports of a stored model, and of its predictions."""

from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.predictions import Estimates, Predictions
from expfam_cvx.certificate import proved
from expfam_cvx.predictor import Expansion
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.report.document import Document, Facts, Heading, describe
from expfam_cvx.report.entry_tables import point_table
from expfam_cvx.report.titles import kernel_names, outline_line, title
from expfam_cvx.trained_model import TrainedModel

RECORDED = "when it was saved; without its data, it is not proved again"


@describe.register
def _trained_model(model: TrainedModel) -> Document:
    facts = {
        "trained on": outline_line(model.outline),
        "value": f"{proved(model.value, model.certificate)} {RECORDED}",
        "holds": _holdings(model),
    }
    if not model.decision:
        return [title(model.outline), Facts(facts)]
    kernels = [each.kernel for each in model.expansions]  # the problem's need not be among them
    return [Heading(f"{model.outline.objective!r}, {kernel_names(kernels)}"), Facts(facts)]


def _holdings(model: TrainedModel) -> str:
    if not model._is_statement:
        return f"{model.expansion.n_rows:,} of the training points"
    parts = " plus ".join(map(_expansion_line, model.expansions))
    return f"{parts or 'a constant'}; of the statement, only its name"


def _expansion_line(expansion: Expansion) -> str:
    if not expansion.n_rows:
        return f"{counted(expansion.weights.size, 'weight')} under {expansion.kernel!r}"
    return f"{counted(expansion.n_rows, 'point')} under {expansion.kernel!r}"


@describe.register
def _predictions(result: Predictions) -> Document:
    count = len(result.predictions)
    facts = _model_facts(result)
    columns: dict[str, Any] = {"row": result.rows, "prediction": result.predictions}
    if result.classes is None:
        facts["novel"] = f"{np.sum(result.predictions < 0):,} of {count:,} points, predicted as -1"
    if (correct := result.correct) is not None:
        facts["correct"] = f"{correct.sum():,} of {count:,} points ({correct.mean():.1%})"
        columns["label"] = result.labels
    names = () if result.classes is None else result.classes
    if result.scores.ndim == 1:
        columns["score"] = result.scores
    elif result.probabilities is None:
        columns |= {f"score({name})": result.scores[:, at] for at, name in enumerate(names)}
    if result.probabilities is not None:
        columns |= {f"p({name})": result.probabilities[:, at] for at, name in enumerate(names)}
    return [title(result.problem), Facts(facts), point_table(columns)]


@describe.register
def _estimates(result: Estimates) -> Document:
    facts = _model_facts(result)
    columns: dict[str, Any] = {"row": result.rows, "prediction": result.predictions}
    if (residuals := result.residuals) is not None:
        worst = np.argmax(np.abs(residuals))
        facts["RMS error"] = f"{result.rms_error:.6g}"
        facts["mean absolute error"] = f"{result.mean_absolute_error:.6g}"
        point = TEXTBOOK.points([result.rows[worst]])
        facts["largest error"] = f"{abs(residuals[worst]):.6g}, at {point}"
        columns |= {"target": result.targets, "residual": residuals}
    return [title(result.problem), Facts(facts), point_table(columns)]


def _model_facts(result: Predictions | Estimates) -> dict[str, str]:
    status = result.status if result.is_proved_again else f"{result.status} {RECORDED}"
    return {"trained on": outline_line(result.problem), "model": status}
