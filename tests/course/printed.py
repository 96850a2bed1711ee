"""Read printed formulas back and solve them, with nothing from the code that wrote them.

Every value is an array with an axis for a batch, one for each index letter, and one for vectors.
"""

import re
from functools import cache

import numpy as np
import scipy.linalg
import scipy.optimize

LETTERS = "ijIrRcCkdlLnNpPqQ"
"""A capital stands for the primed letter."""
MARK = r"(?:\^\(\d+\))?"
POINT = rf"[xz]'*{MARK}(?:_\w'?)?"
WORD = r'"[^"]+"|[A-Za-z]{2}[A-Za-z\d]+'
LABEL = r'(?:\d+|"[^"]+")'
TOKEN = re.compile(
    r"\d+(?:\.\d+)?(?:e[-+]\d+)?|log|exp|(?:max|Σ)(?:_[a-z']+)?"
    rf"|[kφf]{MARK}(?:_\w)?\({POINT}(?:, (?:{POINT}|c'?))?\)"
    rf"|(?:{WORD}|[^\W\d²]'*[*⁺⁻]?{MARK}(?:\^(?:{WORD}))?)"
    rf"(?:_(?:[a-z']+|{LABEL}(?:,{LABEL})*))?|\S"
)
ENDS = {"+", "−", ")", "⟩", ",", "≥", "≤", "=", ""}


def spread(array, letters, is_batch=False):
    """An array whose first axes go by these letters. An axis left over holds a vector."""
    array = np.asarray(array) if is_batch else np.asarray(array)[None]
    array = array if array.ndim > 1 + len(letters) else array[..., None]
    if letters:
        array = np.einsum(f"B{letters}V->B{''.join(x for x in LETTERS if x in letters)}V", array)
    return array[:, *(slice(None) if letter in letters else None for letter in LETTERS)]


def unprimed(letters):
    return re.sub(r"(\w)'", lambda found: found[1].upper(), letters)


@cache
def name_and_letters(token):
    """k(x_i, z_l) is "k(x, z)" at "il", and φ(x_i, c) is "φ(x, c)" at "ic", whatever the class."""
    if found := re.fullmatch(rf"([kφf]{MARK})(?:_(\w))?\((.*)\)", token):
        head, column, inside = found.groups("")
        letters = "".join(re.findall(r"(?:_|, (?=c))(\w'?)", inside)) + column
        inside = re.sub("_.'?", "", inside).replace(", c'", ", c")
        return f"{head}({inside})", unprimed(letters)
    name, _, letters = token.rpartition("_")
    return (name, unprimed(letters)) if name and unprimed(letters).isalpha() else (token, "")


class Reader:
    def __init__(self, text, look_up):
        self.tokens, self.look_up = [*TOKEN.findall(text), ""], look_up

    def take(self, *expected):
        return self.tokens.pop(0) if self.tokens[0] in expected else None

    def sum(self, end=None):
        total = -self.term(end) if self.take("−") else self.term(end)
        while sign := self.take("+", "−"):
            total = total + self.term(end) * (1 if sign == "+" else -1)
        return total

    def term(self, end):
        if self.tokens[0].startswith("Σ"):
            return self.over(self.tokens.pop(0), np.sum, lambda: self.term(end))
        product = self.power()
        if self.take("·"):
            product = np.sum(product * self.power(), axis=-1, keepdims=True)
        if self.take("/"):
            product = product / self.power()
        return product if self.tokens[0] in {*ENDS, end} else product * self.term(end)

    def over(self, token, reduce, read):
        axes = tuple(1 + LETTERS.index(letter) for letter in unprimed(token.partition("_")[2]))
        value = read()
        assert all(value.shape[axis] > 1 for axis in axes), f"{token} runs over nothing"
        return reduce(value, axis=axes, keepdims=True)

    def power(self):
        value = self.atom()
        return value * value if self.take("²") else value

    def inside(self, end):
        parts = [self.sum(end)]
        while self.take(","):
            parts.append(self.sum(end))
        assert self.take(end), self.tokens
        return parts

    def atom(self):
        token = self.tokens.pop(0)
        if token[0].isdigit():
            return spread(float(token), "")
        if token == "(":
            return self.inside(")")[0]
        if token == "|":
            return np.abs(self.inside("|")[0])
        if token == "‖":
            vector = self.inside("‖")[0]
            assert self.take("²")
            return np.sum(vector * vector, axis=-1, keepdims=True)
        if token == "⟨":
            return np.sum(np.multiply(*self.inside("⟩")), axis=-1, keepdims=True)
        if token in ("log", "exp"):
            inner = self.atom()
            return (
                np.exp(inner) if token == "exp" else np.log(np.where(inner.real > 0, inner, 1e-99))
            )
        if token.startswith("max"):
            assert self.take("(")
            pieces = np.broadcast_arrays(*self.inside(")"))
            return self.over(token, np.max, lambda: np.max(pieces, axis=0))
        return self.look_up(*name_and_letters(token))

    def gaps(self):
        """For a list of relations, what must be zero and what must not be negative."""
        zero, positive = [], []
        while self.tokens[0]:
            left = self.sum()
            while sign := self.take("=", "≥", "≤"):
                right = self.sum()
                gap, left = (right - left if sign == "≤" else left - right), right
                (zero if sign == "=" else positive).append(gap)
            assert self.take(",") or not self.tokens[0], self.tokens
        return zero, positive


def unknowns(text, data, sizes):
    """The shape of each name that the data do not have. `sizes` has it, or its letters' sizes."""
    shapes = {name: shape for name, shape in sizes.items() if isinstance(shape, list)}
    tokens = [t for t in TOKEN.findall(text) if re.match(r'(?!Σ|max|log|exp)([^\W\d²]|")', t)]
    pairs = (pair for pair in map(name_and_letters, tokens) if pair[0] not in data)
    return {
        name: shapes.get(name) or [sizes[x.lower()] for x in letters] for name, letters in pairs
    }


def evaluate(text, values):
    reader = Reader(text, lambda name, letters: spread(values[name], letters))
    value = reader.sum()
    assert reader.tokens == [""]
    return value


def maximum(program, data, sizes):
    """The optimal value of a printed "maximise … subject to …", and the maximiser by name."""
    goal, _, constraints = program.removeprefix("maximise ").partition(" subject to ")
    shapes = unknowns(f"{goal} {constraints}", data, sizes)
    ends = np.cumsum([int(np.prod(shape)) for shape in shapes.values()])

    def named(batch):
        parts = zip(shapes.items(), np.split(batch, ends[:-1], axis=1), strict=True)
        return {name: part.reshape(len(batch), *shape) for (name, shape), part in parts}

    def reader(text, batch):
        values = named(batch)
        known = data | values
        return Reader(text, lambda name, at: spread(known[name], at, name in values))

    def affine(gaps):
        rows = np.hstack([np.zeros((n + 1, 0)), *(gap.reshape(n + 1, -1) for gap in gaps)])
        return (rows[1:] - rows[0]).T, rows[0]

    n = ends[-1]
    (A, a), (G, g) = map(affine, reader(constraints, np.eye(n + 1, n, -1)).gaps())
    # SLSQP needs independent equations, and the logarithms need a start inside the constraints.
    origin, axes = -np.linalg.pinv(A) @ a, scipy.linalg.null_space(A) if len(A) else np.eye(n)
    assert np.allclose(A @ origin + a, 0)
    G, g, k = G @ axes, G @ origin + g, axes.shape[1]
    start = np.zeros(k)
    if len(G):
        bounds, room = [(None, None)] * k + [(None, 0.1)], np.c_[-G, np.ones(len(G))]
        start = scipy.optimize.linprog(-np.eye(k + 1)[k], room, g, bounds=bounds).x[:k]

    def loss(u):  # with its gradient, by complex steps
        values = reader(goal, origin + (u + 1e-30j * np.eye(k)) @ axes.T).sum().reshape(k)
        return -values[0].real, -values.imag * 1e30

    inside = {"type": "ineq", "fun": lambda u: G @ u + g, "jac": lambda u: G}
    settings = {"method": "SLSQP", "jac": True, "options": {"ftol": 1e-13, "maxiter": 1000}}
    settings["constraints"], values, u = [inside][: len(G)], [], start
    while len(values) < 2 or abs(values[-1] - values[-2]) > 1e-8:  # SLSQP may stop short, at a wall
        found = scipy.optimize.minimize(loss, u, **settings)
        u, values = 0.99 * found.x + 0.01 * start, [*values, found.fun]
        assert len(values) < 10
    assert np.all(G @ found.x + g > -1e-7)
    return -found.fun, {name: v[0] for name, v in named((origin + axes @ found.x)[None]).items()}
