"""Requests as a page makes them."""

import json
import threading

import numpy as np

from expfam_cvx._support import clock
from expfam_cvx.explorer import session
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


def slow_compiler(monkeypatch):
    """Makes the next solve compile, for an hour of a clock that else stands still.

    The compiler does not finish until the event that is returned is set.
    """
    from expfam_cvx._support import jit

    seconds, may_finish, solve = [0], threading.Event(), session.solve

    def save(*_):
        assert may_finish.wait(60)
        seconds[0] += 3600

    monkeypatch.setattr(clock, "perf_counter", lambda: seconds[0])
    monkeypatch.setattr(clock, "_lost", 0)
    monkeypatch.setattr(jit._Cache, "load_overload", lambda *_: None)
    monkeypatch.setattr(jit._Cache, "save_overload", save)
    one = jit.jit(lambda: 1)
    monkeypatch.setattr(session, "solve", lambda *a, **k: one() and solve(*a, **k))
    return may_finish
