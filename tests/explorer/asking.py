"""Requests as a page makes them."""

import json

import numpy as np

from expfam_cvx.explorer.presets import presets


def example(name="Six points", **changes):
    return presets()[name].model_dump() | changes


def setting(objective, kernel="linear", intercept=True, **parameters):
    return {
        "objective": {"name": objective, "parameters": parameters},
        "kernel": {"name": kernel},
        "intercept": intercept,
    }


def ask(explorer, want, state=None, **others):
    reply = explorer.reply(json.dumps({"want": want, "state": state, **others}))
    return json.loads(json.dumps(reply, allow_nan=False))


def panel(explorer, state, want="answer"):
    return ask(explorer, want, state)["panels"][0]


def lines(panel, role):
    shapes = (shape for shape in panel["shapes"] if shape["role"] == role)
    return [np.reshape(line, (-1, 2)) for shape in shapes for line in shape["lines"]]


def alphas(panel):
    return np.array([row["parts"] for row in panel["rows"]])[:, :, 0]
