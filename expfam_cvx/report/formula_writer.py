"""SymPy's expressions in the notation of our pages. It is imported only when there are formulas.

What would not fit a line of cases gets a name: a long polynomial, or a long or high root.
"""

import re
from collections.abc import Iterator
from fractions import Fraction

import sympy

from expfam_cvx.analysis.formulas.pieces import Expression, Formulas, Span
from expfam_cvx.report.document import Block, Formula, Math, Sentence
from expfam_cvx.report.formula_parts import spelled
from expfam_cvx.report.legible_numbers import is_readable
from expfam_cvx.report.mathematics import typeset

MOST_IN_A_CASE = 52
"""Characters of a formula. The rest of its line is for its name and its condition."""
MOST_IN_A_FACTOR = 20
"""Characters of a sum that stays in a formula which is too long, and of an end of a span."""
ROUNDED_DIGITS = 10
"""Of a coefficient that stands for a long fraction. The terms of a polynomial cancel a few."""
MOST_DIGITS = 50
"""Of a breakpoint in decimals. They tell apart any two that a page could show."""

_TAKEN = ("value", "margin", "norm", "radius")
"""The page has formulas for these, so the letter cannot go by one of them."""
_LETTER = sympy.Symbol("ǂ", real=True)
"""It takes the place of the user's symbol, whose name no printer may take for notation."""
_FROM_PYTHON = [
    (r"^(ǂ|\([^()]*\))\*\*\(-(\d+)\)$", r"1/\1**\2"),
    (r"\*\*([2-9])\b", lambda power: "²³⁴⁵⁶⁷⁸⁹"[int(power[1]) - 2]),
    (r"\*\*", "^"),
    (r"Abs\(([^()]*)\)", r"|\1|"),
    (r"sqrt\((\d+|ǂ)\)", r"√\1"),
    ("sqrt", "√"),
    ("oo", "∞"),
    (r"(?<!\de)-", "−"),
    (r"(?<![√\d_^])(?<!e[-+])(\d+)\*(?=[ǂ(√|])|(?<=[ǂ)])\*(?=\()", r"\1"),
    (r"\*", " "),
]


class Writer:
    """It remembers the names that it has given, so that each is defined once."""

    def __init__(self, formulas: Formulas) -> None:
        self._symbol = formulas.symbol
        letter = spelled(self._symbol.name)
        self.is_renamed = not letter or letter in _TAKEN
        self.letter = "t" if self.is_renamed else letter
        self.has_rounded = False
        self._names: dict[Expression, Expression] = {}
        self._undefined: list[Expression] = []
        self._digits = _digits_apart(formulas.breakpoints)

    def formula(self, value: Expression) -> Formula:
        """Of an expression, or of a tuple of them."""
        if isinstance(value, tuple):
            texts, latex = zip(*map(self.formula, value), strict=True)
            commas = r",\;\; ".join(latex)
            return Formula(f"({', '.join(texts)})", rf"\left({commas}\right)")
        shown = self._rounded(self._own(value))
        if len(self._text(shown)) > MOST_IN_A_CASE:
            shown = self._with_names(shown)
        names = {each: typeset(self._text(each)) for each in shown.free_symbols}
        return Formula(self._text(shown), sympy.latex(shown, symbol_names=names))

    def fits(self, values: tuple[Expression, ...]) -> bool:
        """Whether these go on one line, with no names."""
        return len(", ".join(map(self.entry, values))) <= MOST_IN_A_CASE

    def entry(self, value: Expression) -> str:
        """On one line, however long."""
        return self._text(self._rounded(self._own(value)))

    def interval(self, low: Expression, high: Expression) -> Formula:
        left, right = map(self.formula, (low, high))
        opening = Formula("(", "(") if low.is_infinite else Formula("[", r"\lbrack ")
        closing = Formula(")", ")") if high.is_infinite else Formula("]", r"\rbrack ")
        return Formula(
            f"{opening.text}{left.text}, {right.text}{closing.text}",
            rf"\left{opening.latex}{left.latex},\;\; {right.latex}\right{closing.latex}",
        )

    def number(self, value: Expression) -> str:
        """A value of the letter."""
        if _is_high_root(value) or len(self._text(value)) > MOST_IN_A_FACTOR:
            return self._text(self._name(value))
        return self._text(sympy.together(value))

    def place(self, value: Expression) -> str:
        """The same, with its decimals if it is irrational or has a name."""
        text = self.number(value)
        if value.is_Rational and value not in self._names:
            return text
        if value in self._undefined and _is_long(value) and not _is_high_root(value):
            self._undefined.remove(value)  # its definition would say no more
            self.has_rounded = True
        return f"{text} ≈ {self._decimals(value)}"

    def condition(self, span: Span) -> str:
        if span.low == span.high:
            return f"{self.letter} = {self.number(span.low)}"
        low = self.number(span.low)
        high = self.number(span.high)
        below = f"{self.letter} {'≤' if span.includes_high else '<'} {high}"
        if span.low.is_infinite and span.high.is_finite:
            return below
        if span.high.is_infinite and span.low.is_finite:
            return f"{self.letter} {'≥' if span.includes_low else '>'} {low}"
        return f"{low} {'≤' if span.includes_low else '<'} {below}"

    def definitions(self) -> Iterator[Block]:
        """Of the names that were given since this was last asked."""
        undefined = self._undefined
        self._undefined = []
        for value in undefined:
            name = self._text(self._names[value])
            if value.free_symbols:
                yield Math(f"{name} = {self._text(value)}")
            elif _is_high_root(value):
                polynomial = self._rounded(sympy.minimal_polynomial(value, _LETTER))
                yield Sentence(f"${name} ≈ {self._decimals(value)}$ is a root of")
                yield Math(self._text(polynomial))
            else:
                exactly = "" if _is_long(value) else f" = {self._text(sympy.together(value))}"
                self.has_rounded |= not exactly
                yield Math(f"{name}{exactly} ≈ {self._decimals(value)}")

    def _own(self, value: Expression) -> Expression:
        """With our letter, and names for the roots that have no radicals."""
        roots = sorted(value.atoms(sympy.CRootOf), key=float)
        return value.xreplace({self._symbol: _LETTER} | {each: self._name(each) for each in roots})

    def _text(self, value: Expression) -> str:
        text = sympy.sstr(value, full_prec=False)
        for pattern, notation in _FROM_PYTHON:
            text = re.sub(pattern, notation, text)  # type: ignore[call-overload]
        if len(self.letter) > 1:
            text = re.sub(r"(?<=\d)(?=ǂ)|(?<=ǂ)(?=\()", " ", text)
        return text.replace("ǂ", self.letter)

    def _decimals(self, value: Expression) -> str:
        return self._text(value.evalf(self._digits))

    def _name(self, value: Expression) -> Expression:
        if value not in self._names:
            of_sums = "q" if self.letter == "p" else "p"
            of_roots = "r" if "_" in self.letter else _LETTER.name  # it cannot have two subscripts
            stem = of_sums if value.free_symbols else of_roots
            count = sum(each.name.startswith(stem) for each in self._names.values())
            self._names[value] = sympy.Symbol(f"{stem}_{count + 1}")
            self._undefined.append(value)
        return self._names[value]

    def _with_names(self, value: Expression) -> Expression:
        is_sum = value.is_Add and value.free_symbols
        if is_sum and (value in self._names or len(self._text(value)) > MOST_IN_A_FACTOR):
            return self._name(value)
        return value.func(*map(self._with_names, value.args)) if value.args else value

    def _rounded(self, value: Expression) -> Expression:
        """With decimals for long fractions. A long factor is first scaled to lead with 1."""
        if not _is_long(value):
            return value
        self.has_rounded = True
        if value.is_number or value.is_Add:
            return _in_decimals(value)
        scale = sympy.S.One
        powers = []
        for base, power in (each.as_base_exp() for each in sympy.Mul.make_args(value)):
            if base.is_number:
                scale *= base**power
                continue
            lead = abs(base.as_poly().LC()) if base.is_Add and _is_long(base) else 1
            scale *= sympy.Pow(lead, power)
            powers.append((_in_decimals(base / lead) if _is_long(base) else base) ** power)
        return sympy.Mul(_in_decimals(scale), *powers)


def _in_decimals(value: Expression) -> Expression:
    """Short whole numbers stay whole."""
    rounded = value.evalf(ROUNDED_DIGITS)
    whole = [each for each in value.atoms(sympy.Integer) if not _is_long(each)]
    return rounded.xreplace({each.evalf(ROUNDED_DIGITS): each for each in whole})


def _is_high_root(value: Expression) -> bool:
    """Whether square roots do not give it."""
    return value.has(sympy.CRootOf) or any(each.exp.q > 2 for each in value.atoms(sympy.Pow))


def _is_long(value: Expression) -> bool:
    return not is_readable([Fraction(each.p, each.q) for each in value.atoms(sympy.Rational)])


def _digits_apart(values: tuple[Expression, ...]) -> int:
    """The fewest digits, from six on, in which no two of them look alike."""
    for digits in range(6, MOST_DIGITS):
        if len({str(each.evalf(digits)) for each in values}) == len(values):
            return digits
    return MOST_DIGITS
