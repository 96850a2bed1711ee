"""Formulas as text, in the plain notation that reports print and typeset."""

import itertools
import re
from collections.abc import Iterable, Mapping
from enum import IntEnum, auto
from fractions import Fraction
from typing import Any

from expfam_cvx.course.derivation.algebra import (
    ROUNDING,
    Axis,
    Call,
    Entry,
    Factor,
    Formula,
    Index,
    Range,
    Role,
    Symbol,
    Term,
    bracket,
    single,
)
from expfam_cvx.course.derivation.function_symbols import FunctionSymbols
from expfam_cvx.course.derivation.indexed_program import Indexed, Relation, has_scores
from expfam_cvx.course.derivation.letter_wishes import letter_of
from expfam_cvx.course.derivation.vocabulary import Vocabulary

LARGEST_DENOMINATOR = 10_000
"""Beyond this, a fraction is harder to read than its decimal."""
_SPARE_LETTERS = "ghpqvABEGHTUVZδστωΓΛΦΩ"
_FIXED_INDICES = {Axis.ROW: "ij", Axis.RIVAL: "r", Axis.CLASS: "c"}
_SPARE_INDICES = "lnpqtuv"
_FUNCTIONS = {
    "abs": "|{inner}|",
    "max": "max{over}({inner})",
    "exp": "exp({inner})",
    "log": "log({inner})",
    "softplus": "log(1 + {sum}exp({inner}))",
    "logsumexp": "log({sum}exp({inner}))",
    "": "({inner})",
}

Scope = Mapping[Index, str]


class Rank(IntEnum):
    """The customary order in a product, as in C w_i a_i y_i (…) ξ_i log(…)."""

    PARAMETER = auto()
    COUNT = auto()
    DATUM = auto()
    MULTIPLIER = auto()
    LABEL = auto()
    BRACKET = auto()
    VARIABLE = auto()
    MATRIX_OR_FUNCTION = auto()


class Writer:
    """Gives each symbol, when it is first written, the best name that is still free.

    Once the letters are used up, they are numbered, as in c^(2). Each range gets a letter from the
    same stock, which is primed where a formula needs two indices over that range.
    """

    def __init__(self, words: Vocabulary) -> None:
        self.words = words
        self.names: dict[Symbol, str] = {}
        self.fixed: dict[Symbol, None] = {}
        """Those that were written, of the symbols whose names are fixed."""
        self.indices: dict[Range, list[str]] = {}
        self.has_rounded = False

    @property
    def _taken(self) -> set[str]:
        return {*self.words.reserved, *self.names.values(), *self._index_letters}

    @property
    def _index_letters(self) -> set[str]:
        return {letter for letters in self.indices.values() for letter in letters}

    def name(self, symbol: Symbol) -> str:
        if symbol in self.words.own:
            self.fixed[symbol] = None
            return symbol.wishes
        if symbol not in self.names:
            taken = self._taken
            wishes = [*symbol.wishes.split("|"), *_SPARE_LETTERS]
            letter = symbol.wishes.rpartition("|")[2][0] if symbol.origin else symbol.wishes[0]
            numbered = (f"{letter}^({count})" for count in itertools.count(2))
            choices = itertools.chain(filter(None, wishes), numbered)
            self.names[symbol] = next(name for name in choices if name not in taken)
        return self.names[symbol]

    def claim(self, symbols: Iterable[Symbol]) -> None:
        """Give those that the user called by a letter the first choice of letters."""
        for symbol in symbols:
            if letter_of(symbol.origin):
                self.name(symbol)

    def program(self, verb: str, program: Indexed) -> str:
        text = f"{verb} {self.formula(program.goal)}"
        constraints = ", ".join(self.relations(program.constraints))
        return f"{text} subject to {constraints}" if constraints else text

    def relations(self, relations: Iterable[Relation]) -> list[str]:
        """A lower and an upper bound on the same thing make one chain."""
        chains: list[list[str]] = []
        for relation in relations:
            left, right = self.together(relation.left, relation.right)
            other = {"≥": "≤", "≤": "≥"}.get(relation.sign)
            twin = next((c for c in chains if len(c) == 3 and c[:2] == [left, other]), None)
            if twin and relation.right.is_constant:
                low, high = (twin[2], right) if other == "≥" else (right, twin[2])
                twin[:] = [low, "≤", left, "≤", high]
            else:
                chains.append([left, relation.sign, right])
        return [" ".join(chain) for chain in chains]

    def formula(self, formula: Formula) -> str:
        return self.together(formula)[0]

    def together(self, *formulas: Formula) -> list[str]:
        """Formulas in which a free index has one letter."""
        scope = self.letters_in(*formulas)
        return [self._sum(formula, scope) for formula in formulas]

    def letters_in(self, *formulas: Formula) -> Scope:
        """Those of their free indices."""
        return self._widened({}, dict.fromkeys(i for formula in formulas for i in formula.free))

    def number(self, value: float) -> str:
        """A whole number, a short decimal or a simple fraction if it is one; else six digits."""
        fraction = Fraction(value).limit_denominator(LARGEST_DENOMINATOR)
        is_decimal = _is_close(float(f"{value:.9g}"), value)
        if _is_close(float(fraction), value) and abs(value) < 1 / ROUNDING:
            is_small = fraction.denominator == 1 or abs(fraction.numerator) < LARGEST_DENOMINATOR**2
            if is_small and not (is_decimal and fraction.denominator % 5 == 0):
                return str(fraction).replace("-", "−")
        self.has_rounded |= not is_decimal
        return re.sub("^-", "−", format(value, ".9g" if is_decimal else ".6g"))

    def _widened(self, scope: Scope, indices: Iterable[Index]) -> Scope:
        wider = dict(scope)
        for index in indices:
            letters = self.indices.setdefault(index.range, [])
            if set(letters) <= set(wider.values()):
                letters.append(self._new_index(index.axis, letters))
            wider[index] = next(letter for letter in letters if letter not in wider.values())
        return wider

    def _new_index(self, axis: Axis, letters: list[str]) -> str:
        """For a range that has these `letters` already."""
        fixed = [each for each in _FIXED_INDICES.get(axis, "") if each not in self._index_letters]
        spare = "" if letters else ("kd" if axis is Axis.FEATURE else "") + _SPARE_INDICES
        primed = ((letters or spare)[0] + "'" * count for count in itertools.count(1))
        taken = self._taken - set(fixed)
        return next(each for each in itertools.chain(fixed, spare, primed) if each not in taken)

    def _sum(self, formula: Formula, scope: Scope) -> str:
        for score, spelling in self.words.spellings.items():
            if score in formula.symbols:
                formula = formula.substituted(score, bracket(spelling))
        text = ""
        for term in formula.terms:
            if text:
                text += " − " if term.number < 0 else " + "
            elif term.number < 0:
                text = "−"
            product = self._term(term, self._widened(scope, term.over))
            text += product[1:-1] if _is_bare_bracket(term) else product
        return text or "0"

    def _term(self, term: Term, scope: Scope) -> str:
        """Without its sign. Numbers and parameters lead, and what is not summed comes before Σ."""
        top, _, bottom = self.number(abs(term.number)).partition("/")
        top = "" if top == "1" else top
        divisors = [bottom] if bottom else []  # the scalars under the stroke
        below: list[str] = []  # and the other factors there
        before: list[str] = []
        after: list[str] = []
        vectors: list[Factor] = []
        for factor, power in sorted(term.factors, key=lambda pair: _rank(pair[0])):
            if _is_vector(factor):
                vectors += [factor] * power
                continue
            text = self._power(factor, abs(power), scope)
            is_scalar = not factor.free and not any(entry.at for entry in factor.entries)
            if power < 0:
                (divisors if is_scalar else below).append(text)
            elif is_scalar and _rank(factor) <= Rank.COUNT:
                top += f" {text}" if "e" in top else text  # 2C, but 1e-05 C
            else:
                (after if set(factor.free) & set(term.over) else before).append(text)
        if vectors:
            (after if term.over else before).append(self._vectors(vectors, scope))
        if term.over:
            before.append(f"Σ_{_letters(term.over, scope)}")

        # A fraction leads in 1/2 Σ a_i, 1/2 ‖w‖² and 1/2 a_i, but not in a_i/C.
        is_number = divisors == [bottom] and not term.alone.is_constant
        if divisors and (term.over or len(vectors) == 2 or is_number):
            top = f"{top or 1}/{_grouped(''.join(divisors))}"
        elif divisors:
            below.insert(0, "".join(divisors))
        text = " ".join(filter(None, [top, *before, *after])) or "1"
        return f"{text}/{_grouped(' '.join(below))}" if below else text

    def _vectors(self, vectors: list[Factor], scope: Scope) -> str:
        texts = [self._factor(vector, scope) for vector in vectors]
        if len(vectors) == 1:
            return texts[0]
        for function in self.words.functions:
            if all(isinstance(v, Entry) and v.symbol in function.in_kernel for v in vectors):
                return self._kernel(function, vectors, scope)
        is_point = isinstance(vectors[0], Entry) and vectors[0].symbol.is_constant
        if vectors[0] == vectors[1] and not is_point:
            return f"‖{texts[0][1:-1] if isinstance(vectors[0], Call) else texts[0]}‖²"
        if "⟨" in self.words.notation.product:
            texts = [
                t[1:-1] if isinstance(v, Call) else t for v, t in zip(vectors, texts, strict=True)
            ]
        is_last = isinstance(vectors[1], Entry) and vectors[1].symbol.role is Role.VARIABLE
        return self.words.notation.product.format(*(texts[::-1] if is_last else texts))

    def _kernel(self, function: FunctionSymbols, vectors: list[Any], scope: Scope) -> str:
        """An entry of K between two rows, and k itself where there is another point."""
        tables = [function.in_kernel[vector.symbol] for vector in vectors]
        places = ["".join(self._places(vector, scope)) for vector in vectors]
        if all(table is function.rows for table in tables):
            return f"K{function.mark}_{''.join(places)}".removesuffix("_")
        points = (table.point.format(at) for table, at in zip(tables, places, strict=True))
        return f"k{function.mark}({', '.join(points)})"

    def _power(self, factor: Factor, power: int, scope: Scope) -> str:
        if isinstance(factor, Call) and factor.name == "square":
            (inner,) = factor.arguments
            lone = _lone(inner)
            if isinstance(lone, Call) or (lone and not has_scores(inner)):
                return self._power(lone, 2, scope)
            return f"({self._sum(inner, scope)})²"
        text = self._factor(factor, scope)
        if power > 1 and isinstance(factor, Entry) and re.search("[*⁺⁻²^·]", text):
            text = f"({text})"
        return text + {1: "", 2: "²"}.get(power, f"^{power}")

    def _factor(self, factor: Factor, scope: Scope) -> str:
        if isinstance(factor, Call):
            scope = self._widened(scope, factor.over)
            over = f"_{_letters(factor.over, scope)}" if factor.over else ""
            inner = ", ".join(self._sum(argument, scope) for argument in factor.arguments)
            return _FUNCTIONS[factor.name].format(
                inner=inner, over=over, sum=f"Σ{over} " if over else ""
            )
        name = self.name(factor.symbol)
        places = self._places(factor, scope)
        if "{" in name:
            text = re.sub(r"_(?!\w)", "", name.format(*places, "", ""))
            return re.sub(r"_(\w_\w+)", r"_{\1}", text)
        if any(isinstance(each, Entry) for each in factor.at):
            return f"{name}_{{{','.join(places)}}}"
        return f"{name}_{('' if factor.free else ',').join(places)}" if places else name

    def _places(self, entry: Factor, scope: Scope) -> list[str]:
        assert isinstance(entry, Entry)
        if any(isinstance(each, int) for each in entry.at):
            return self.words.numbered(entry.symbol, entry.at)
        return [self._factor(i, scope) if isinstance(i, Entry) else scope[i] for i in entry.at]


def _letters(indices: Iterable[Index], scope: Scope) -> str:
    return "".join(scope[index] for index in indices)


def _rank(factor: Factor) -> Rank:
    if isinstance(factor, Call):
        if factor.name:
            return Rank.MATRIX_OR_FUNCTION
        return Rank.PARAMETER if single(factor).is_constant else Rank.BRACKET
    role = factor.symbol.role
    if role is Role.COUNT:
        return Rank.COUNT
    if role is Role.MULTIPLIER:
        return Rank.MULTIPLIER
    if role is Role.LABEL:
        return Rank.LABEL
    if role in (Role.VARIABLE, Role.SCORE):
        return Rank.VARIABLE
    is_diagonal = factor.symbol.wishes.count("{0}") == 2
    if role is Role.DATUM and (len(factor.at) > 1 or is_diagonal):
        return Rank.MATRIX_OR_FUNCTION
    return Rank.DATUM if factor.at or factor.symbol.is_vector else Rank.PARAMETER


def _is_bare_bracket(term: Term) -> bool:
    """Whether it is a bracket and nothing else, so that a sum can do without the brackets."""
    if term.number != 1 or term.over or len(term.factors) != 1:
        return False
    ((factor, power),) = term.factors
    return isinstance(factor, Call) and not factor.name and power == 1


def _is_vector(factor: Factor) -> bool:
    if isinstance(factor, Entry):
        return factor.symbol.is_vector
    first = factor.arguments[0].terms[0].factors if not factor.name else ()
    return sum(power for inner, power in first if _is_vector(inner)) == 1


def _lone(formula: Formula) -> Factor | None:
    factors = [factor for term in formula.terms for factor, _ in term.factors]
    return factors[0] if factors and single(factors[0]) == formula else None


def _grouped(text: str) -> str:
    """A divisor, in brackets unless it is one number, one symbol or one bracket."""
    outside = text
    while (shorter := re.sub(r"\([^()]*\)", "B", outside)) != outside:
        outside = shorter
    is_one = re.fullmatch(r"[\d.]+|[^\W\d][*⁺⁻]?(_[a-z\d,']+)?²?", outside)
    return text if is_one else f"({text})"


def _is_close(reading: float, value: float) -> bool:
    return abs(reading - value) <= ROUNDING * abs(value)
