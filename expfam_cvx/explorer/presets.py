"""The examples that a lecture can start from."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.explorer.choices import task_of
from expfam_cvx.explorer.state import NOTATION, Pick, Setting, State
from expfam_cvx.objectives import Objective
from expfam_cvx.problem.notation import numbered

Noise = Callable[[Any], Floats]
"""Normal numbers of a shape. The examples share one stream, so their order matters."""


@cache
def presets() -> dict[str, State]:
    noise = np.random.RandomState(0).standard_normal  # the legacy stream, which never changes
    six = [(-1, 0, 0), (-3, 1, 0), (-2, -3, 0), (0, 3, 1), (2, -1, 1), (3, 2, 1)]
    square = [(-1, -1, 0), (-1, 1, 0), (-3, 0, 0), (1, -1, 1), (1, 1, 1), (3, 0, 1)]
    xor = [(-2, -2, 0), (2, 2, 0), (-2, 2, 1), (2, -2, 1)]
    overlap = [(-3, -2, 0), (-3, 2, 0), (-1, 3, 0), (1, 0, 0), (-1, 0, 1), (3, -3, 1), (3, 2, 1)]
    clouds = _two_clouds(noise)
    moons = _two_moons(noise)
    five = _five_clouds(noise)
    cloud = _unlabelled_clouds(noise)
    wave = _wave(noise)
    rbf = _pick("rbf", gamma=0.3)
    soft = _pick("soft-margin", C=1)
    hard = _pick("hard-margin")
    linear = _pick("linear")
    curve = (*numbered("x", 1), NOTATION.target)
    return {
        "Six points": _state(six, linear, soft, snap=1),
        "α is not unique": _state(square, linear, hard, snap=1),
        "Not separable": _state(overlap, linear, hard, snap=1),
        "XOR": _state(xor, _pick("polynomial", degree=2, gamma=1, coef0=1), hard, snap=1),
        "Sparse beside dense": _state(clouds, linear, soft, _pick("map", sigma2=1)),
        "Two moons": _state(moons, rbf, _pick("soft-margin", C=3)),
        "Five classes": _state(five, linear, soft),
        "Novelty": _state(cloud, _pick("rbf", gamma=0.2), _pick("one-class", nu=0.2)),
        "Regression": _state(wave, rbf, _pick("epsilon-tube", C=3, epsilon=0.5), axes=curve),
    }


def example_for(objective: Objective) -> State:
    names = {"classes": "Six points", "novelty": "Novelty", "regression": "Regression"}
    return presets()[names[task_of(objective)]]


def _two_clouds(noise: Noise) -> Floats:
    side = np.arange(40) % 2
    return np.c_[np.outer(2 * side - 1, [1.6, 0.7]) + 1.1 * noise((40, 2)), side]


def _two_moons(noise: Noise) -> Floats:
    side = np.arange(100) % 2
    turn = np.linspace(0, np.pi, 100)
    arcs = (1 - 2 * side[:, None]) * np.c_[2.6 * np.cos(turn) - 1.3, 2.6 * np.sin(turn) - 0.6]
    return np.c_[arcs + 0.55 * noise((100, 2)), side]


def _five_clouds(noise: Noise) -> Floats:
    side = np.arange(40) % 5
    centres = np.c_[3 * np.sin(0.4 * np.pi * side), 2.2 * np.cos(0.4 * np.pi * side)]
    return np.c_[centres + 0.7 * noise((40, 2)), side]


def _unlabelled_clouds(noise: Noise) -> Floats:
    centres = np.resize([[-1.8, -0.6], [1.8, 0.8]], (40, 2))
    return np.c_[centres + 0.85 * noise((40, 2)), np.zeros(40)]


def _wave(noise: Noise) -> Floats:
    x = np.linspace(-4.5, 4.5, 25)
    return np.c_[x, 2 * np.sin(x) + 0.5 * noise(25), np.zeros(25)]


def _pick(name: str, **parameters: float) -> Pick:
    return Pick(name=name, parameters={key: str(value) for key, value in parameters.items()})


def _state(rows: Iterable[Any], kernel: Pick, *objectives: Pick, **others: Any) -> State:
    points = [(round(x, 2), round(y, 2), int(at), 1.0) for x, y, at in rows]
    settings = [Setting(objective=objective, kernel=kernel) for objective in objectives]
    return State(points=points, settings=settings, **others)
