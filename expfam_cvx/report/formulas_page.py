"""The report of an optimum as formulas in a letter."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import named
from expfam_cvx.analysis.display_facts import Slacks
from expfam_cvx.analysis.formulas.changes import Changes
from expfam_cvx.analysis.formulas.pieces import (
    Answer,
    Formulas,
    Piece,
    Span,
    joined,
    runs,
    squared_radii,
)
from expfam_cvx.analysis.quantities import has_dual_alpha
from expfam_cvx.analysis.sparsity.states import Move
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.answer_facts import sign_facts, weight_owners
from expfam_cvx.report.derivation_page import Multiplier
from expfam_cvx.report.document import (
    Block,
    Cases,
    Document,
    Facts,
    Formula,
    Heading,
    Meaning,
    Paragraph,
    Sentence,
    describe,
    table_of,
)
from expfam_cvx.report.formula_parts import Part, parts_of, spelled
from expfam_cvx.report.objective_formulas import primal_formula
from expfam_cvx.report.titles import data_line, sweep_title

_MOVES = {
    ("inactive", "free"): "enter{s} the support",
    ("inactive", "bound"): "enter{s} the support, at the bound",
    ("free", "inactive"): "leave{s} the support",
    ("free", "bound"): "reach{es} the bound",
    ("bound", "free"): "leave{s} the bound",
    ("bound", "inactive"): "leave{s} the bound and the support",
}
_BY_LABEL = {"intercept": "For", "primal_alpha": "For", "dual_alpha": "Against"}


@describe.register
def _formulas(formulas: Formulas, notation: Notation = TEXTBOOK) -> Document:
    page = FormulasPage(formulas, notation)
    stated = primal_formula(page.problem, notation, is_weighted="sample_weight" in formulas.changes)
    facts = Facts({"data": page.data_line} | sign_facts(page.problem))
    return [page.title, *stated, facts, *page.question(), *page.answer()]


@table_of.register
def _table(formulas: Formulas) -> Mapping[str, Any]:
    """A line for each span on which nothing needs cases, with its formulas as SymPy prints them."""
    parts = parts_of(formulas, TEXTBOOK)
    shapes = {part.name: np.shape(part.pick(formulas)) for part in parts}
    names = [f"{name}{list(at) or ''}" for name in shapes for at in np.ndindex(shapes[name])]

    def entries(answer: Answer) -> tuple[Any, ...]:
        return tuple(each for part in parts for each in np.ravel(part.pick(answer)))

    lines = []
    gaps = iter(_without_optimum(formulas))
    for span, found in formulas.cases(entries):
        if found is not None:
            lines.append((span, "optimal", found))
            continue
        for gap in gaps:  # neighbours may lack an optimum for different reasons
            lines.append((gap, gap.status, (None,) * len(names)))
            if (gap.high, gap.includes_high) == (span.high, span.includes_high):
                break
    spans, statuses, cells = zip(*lines, strict=True)
    columns: dict[str, Any] = {
        "low": [str(span.low) for span in spans],
        "high": [str(span.high) for span in spans],
        "includes_low": [span.includes_low for span in spans],
        "includes_high": [span.includes_high for span in spans],
        "status": statuses,
    }
    for name, column in zip(names, zip(*cells, strict=True), strict=True):
        columns[name] = [None if each is None else str(each) for each in column]
    return columns


class FormulasPage:
    """The blocks that the report and the handout share. Ask for them in the order of the page."""

    def __init__(self, formulas: Formulas, notation: Notation) -> None:
        from expfam_cvx.report.formula_writer import Writer  # which loads SymPy

        self._formulas = formulas
        self._notation = notation
        self._range = joined(list(formulas.pieces))
        self._write = write = Writer(formulas)
        self._parts = [
            part.apart_from(write.letter)
            for part in parts_of(formulas, notation)
            if not (part.name == "rho" and is_ball(formulas.problem))
        ]
        self._tables = Changes.of(formulas.problem, formulas.changes).tables
        self.title = sweep_title(formulas.problem, list(formulas.changes), write.letter)
        self.problem = formulas.problem
        """As it was, but with the rows that its new weights keep."""
        if "sample_weight" in self._tables:
            weights = formulas.problem_at(formulas._samples[0]).sample_weight
            self.problem = self.problem.replace(sample_weight=weights)
        self.data_line = data_line(self.problem, has_targets="y" not in self._tables)

    def samples(self) -> list[Problem]:
        """The problem at values of the letter that leave out no branch of a statement."""
        return [self._formulas.problem_at(value) for value in self._formulas._samples]

    def tables(self) -> dict[str, Any]:
        """Those of "X", "y" and "sample_weight" that were changed, with entries as text."""
        as_text = np.frompyfunc(self._write.entry, 1, 1)
        return {name: as_text(table) for name, table in self._tables.items()}

    def question(self) -> Iterator[Block]:
        """What varies, and how far."""
        write = self._write
        if write.is_renamed:
            yield Meaning(f"${write.letter}$ stands for ", self._formulas.symbol.name)
        first = self._notation.first
        counting = f"{self._notation.point}s are counted from {first}"
        yield Sentence(f"Here ${write.condition(self._range)}$, and {counting}.")
        for name, value in self._formulas.changes.items():
            if name not in self._tables:
                if value != self._formulas.symbol or spelled(name) != write.letter:
                    yield from self._equation(spelled(name) or "field", value)
                continue
            is_gram = name == "X" and posed(self._formulas.problem).base_kernel.is_precomputed
            nouns = {"X": self._notation.point, "y": "target", "sample_weight": "weight"}
            noun = "K" if is_gram else nouns[name]
            for row, entries in enumerate(self._tables[name]):
                if self._is_changed(name, row):
                    yield from self._equation(f"{noun}_{row + first}", entries)
        yield from write.definitions()

    def answer(self, multiplier: Multiplier | None = None) -> Iterator[Block]:
        """`multiplier` is that of a derivation that stands before it."""
        yield from self._breakpoints()
        if self._parts:
            yield Heading("Optimum")
            yield from self._optimum(multiplier)
            yield from self._limits()
            yield Heading("Other optima")
            yield from self._other_optima()
        yield Heading("Proof")
        yield Sentence(
            f"For every ${self._write.letter}$ in the range, exact arithmetic proved the KKT "
            "conditions of these formulas, or else that there is no optimum."
        )
        if self._write.has_rounded:
            yield Paragraph(
                "Decimals stand for long fractions, which --json and the attributes give whole. A "
                "computed float in the problem, such as 3**0.5, is taken at the digits it prints."
            )

    # The question

    def _is_changed(self, name: str, row: int) -> bool:
        new = self._tables[name][row]
        if any(each.free_symbols for each in np.ravel(new)):
            return True
        old = getattr(self._formulas.problem, name)[row]
        return not np.array_equal(np.array(new, dtype=float), old)

    def _equation(self, name: str, value: Any) -> Iterator[Block]:
        yield Cases(f"{name} =", [(self._write.formula(_as_tuple(value)), "")])

    # Where something changes

    def _breakpoints(self) -> Iterator[Block]:
        formulas = self._formulas
        write = self._write
        places = [write.place(each) for each in formulas.breakpoints]
        yield Heading("Breakpoints")
        if not places:
            yield Paragraph("There is none in this range.")
        for value, place, moves in zip(formulas.breakpoints, places, formulas.moves, strict=True):
            pieces = [each for each in formulas.pieces if value in (each.low, each.high)]
            yield Meaning(f"As ${write.letter}$ passes ${place}$, ", self._events(pieces, moves))
        yield from write.definitions()
        for piece in _without_optimum(formulas):
            where = write.condition(piece)
            yield Sentence(f"For ${where}$ there is no optimum, since {self._why(piece)}.")

    def _events(self, pieces: list[Piece], moves: tuple[Move, ...]) -> str:
        """`pieces` are those below and above a breakpoint, with any that is that value alone."""
        below, *single, above = pieces
        events = self._moves(moves) if has_dual_alpha(self._formulas.problem) else []
        if (below.value is None) != (above.value is None):
            events.append(f"the optimum {'appears' if below.value is None else 'disappears'}")
        elif single and below.value is not None and single[0].value is None:
            events.append("the optimum disappears for this one value")
        elif single and single[0].value is not None:
            events.append("this one value has an optimum of its own")
        elif below.value is None:
            events.append("there is still no optimum")
        elif not events and below.value == above.value:
            events.append("the value keeps its formula, but the optimum changes")
        return f"{'; '.join(events) or 'the formulas change'}."

    def _moves(self, moves: tuple[Move, ...]) -> list[str]:
        entries: dict[str, list[str]] = {}
        for move in moves:
            rival = "" if move.rival is None else f" (against {move.rival})"
            entry = f"{move.row + self._notation.first}{rival}"
            entries.setdefault(_MOVES[move.before, move.after], []).append(entry)
        sentences = []
        for verb, rows in entries.items():
            endings = {"s": "s", "es": "es"} if len(rows) == 1 else {"s": "", "es": ""}
            subject = named(self._notation.point, rows, len(rows))
            sentences.append(f"{subject} {verb.format(**endings)}")
        return sentences

    def _why(self, piece: Piece) -> str:
        problem = self._formulas.problem
        if piece.status == "unbounded":
            return "the objective falls without bound"
        if problem.classes is not None and Slacks.of(problem) is Slacks.FORBIDDEN:
            return "the classes cannot be separated"
        return "the constraints cannot all be met"

    # The formulas

    def _optimum(self, multiplier: Multiplier | None) -> Iterator[Block]:
        for at, part in enumerate(self._parts):
            if part.name == "dual_alpha" and multiplier and multiplier.meaning:
                yield Sentence(multiplier.meaning)
                renamed = part._replace(letter=multiplier.name).apart_from(self._write.letter)
                part = self._parts[at] = renamed
            else:
                yield Meaning("", f"{part.words[0].upper()}{part.words[1:]}:")
            yield from self._by_label(part, "=", self._formulas.cases)
            if part.name == "dual_alpha":
                yield from self._support()

    def _support(self) -> Iterator[Block]:
        def listed(rows: Any) -> Formula:
            text = ", ".join(map(str, rows + self._notation.first))
            return Formula(f"{{{text}}}", rf"\lbrace {text} \rbrace")

        pieces = list(self._formulas.pieces)
        sets = [None if each.support is None else listed(each.support) for each in pieces]
        cases = [
            (rows, self._condition(_opened(span))) for span, rows in runs(pieces, sets) if rows
        ]
        yield Sentence("Between breakpoints, the points that have a multiplier at some optimum:")
        yield Cases("support =", cases)

    def _limits(self) -> Iterator[Block]:
        span = self._range
        ends = ((span.low, span.includes_low), (span.high, span.includes_high))
        letters = [part.letter for part in self._parts]
        blocks: list[Block] = []
        for (end, is_included), limit in zip(ends, self._formulas.limits, strict=True):
            if limit.value is None or is_included:
                continue
            blocks.append(Sentence(f"As ${self._write.letter} → {self._write.number(end)}$,"))
            for part in self._parts:
                if letters.count(part.letter) == 1:  # here nothing else tells what it is
                    blocks += self._by_label(part, "→", lambda pick, at=limit: [(span, pick(at))])
        if blocks:
            yield from (Heading("Limits"), *blocks)

    def _other_optima(self) -> Iterator[Block]:
        is_any = False
        thresholds = []
        for part in self._parts:
            spans = [span for span, does in self._formulas.cases(partial(_varies, part)) if does]
            if not spans:
                continue
            is_any = True
            where = " and ".join(f"${self._write.condition(span)}$" for span in spans)
            yield Meaning(f"For {where}, optima differ in ", f"{part.words}.")
            if part.name in ("intercept", "rho", "radius"):
                thresholds.append(part)
                yield from self._ranges(part)
        if is_any:
            yield Paragraph(self._choice(thresholds))
        yield Paragraph(f"{'The rest' if is_any else 'All of this'} is unique.")

    def _choice(self, thresholds: list[Part]) -> str:
        """The rule by which one optimum of many is shown."""
        rest = "is as short as it can be, off any bound that other optima leave."
        if not thresholds:
            return f"Between breakpoints, what is not unique {rest}"
        first = thresholds[0]
        subject = "the squared radius" if first.name == "radius" else first.words
        place = "its range"
        if thresholds[1:] or np.ndim(first.pick(self._formulas)):
            subject = "each of these numbers in turn"
            place = "the range that those before it leave"
        return (
            f"Between breakpoints, {subject} is in the middle of {place}, or at its end if that "
            f"range has only one. All else {rest}"
        )

    def _ranges(self, part: Part) -> Iterator[Block]:
        for index in np.ndindex(np.shape(part.pick(self._formulas))):

            def ends(answer: Answer, index: Any = index) -> Any:
                if not _varies(part, answer):
                    return None
                both = _range_of(part, answer)[index]
                return tuple(both) if len({*both}) == 2 else None

            cases = [
                (self._write.interval(*self._on(span, found)), self._condition(span))
                for span, found in self._formulas.cases(ends)
                if found
            ]
            if cases:
                if index:
                    yield Meaning("", self._owners(part)[index[0]])
                power = "²" if part.name == "radius" else ""
                yield Cases(f"{part.letter}{power} ∈", cases)
                yield from self._write.definitions()

    def _owners(self, part: Part) -> list[str]:
        """A line that opens each place along a part's last axis, if that runs over the labels."""
        problem = self._formulas.problem
        values = part.pick(self._formulas)
        if part.name == "theta" and np.ndim(values) == 2:
            return [f"For the {owner}," for owner in weight_owners(problem, values)]
        if problem.classes is None or posed(problem).layout.is_flat or part.name not in _BY_LABEL:
            return []
        return [f"{_BY_LABEL[part.name]} the label {label}," for label in problem.classes]

    def _by_label(self, part: Part, relation: str, cases_of: Callable[..., Any]) -> Iterator[Block]:
        """A label is a user's text, so it stands above its formulas and is no index in them."""
        owners = self._owners(part)
        if not owners:
            yield from self._cases(part, relation, cases_of)
        for at, owner in enumerate(owners):
            own = part._replace(pick=partial(_of_label, part, at))
            if blocks := list(self._cases(own, relation, cases_of)):
                yield from (Meaning("", owner), *blocks)

    def _cases(
        self, part: Part, relation: str, cases_of: Callable[..., Any], index: tuple[int, ...] = ()
    ) -> Iterator[Block]:
        """A vector stays whole if each case fits its line. Else each entry has its own cases."""

        def pick(answer: Answer) -> Any:
            return np.array(part.pick(answer), dtype=object)[index]

        shape = np.shape(pick(self._formulas))
        if len(shape) <= 1:
            found = cases_of(lambda answer: _as_tuple(pick(answer)))
            found = [(span, self._on(span, value)) for span, value in found if value is not None]
            if shape in ((), (1,)) or all(self._write.fits(value) for _, value in found):
                cases = [
                    (self._write.formula(value), self._condition(span)) for span, value in found
                ]
                if cases:
                    yield Cases(f"{self._indexed(part, index)} {relation}", cases)
                yield from self._write.definitions()
                return
        for at in range(shape[0]):
            yield from self._cases(part, relation, cases_of, (*index, at))

    def _on(self, span: Span, value: Any) -> Any:
        """At a single value, a formula gives way to its number. It may be a tuple of formulas."""
        if isinstance(value, tuple):
            return tuple(self._on(span, each) for each in value)
        is_plain = span.low == span.high and span.low.is_Rational
        return value.subs(self._formulas.symbol, span.low) if is_plain else value

    def _indexed(self, part: Part, index: tuple[int, ...]) -> str:
        """As in handouts, coordinates count from 1 in either notation."""
        first = 1 if part.name == "theta" else self._notation.first
        numbers = [at + first for at in index]
        return f"{part.letter}_{','.join(map(str, numbers))}" if index else part.letter

    def _condition(self, span: Span) -> str:
        """Nothing for the whole range."""
        return "" if span == self._range else self._write.condition(span)


def _without_optimum(formulas: Formulas) -> list[Piece]:
    return [piece for piece in formulas.pieces if piece.value is None]


def _opened(span: Span) -> Span:
    """Without its ends, at which the support may be another."""
    is_single = span.low == span.high
    return replace(joined([span]), includes_low=is_single, includes_high=is_single)


def _varies(part: Part, answer: Answer) -> bool:
    """All the parts of a further function go by one name, and a ball's radius by that of rho."""
    if part.name == "radius":
        return "rho" in answer.not_unique
    is_further = part.name.startswith("function ")
    return (part.name.rpartition(" ")[0] if is_further else part.name) in answer.not_unique


def _of_label(part: Part, at: int, answer: Answer) -> Any:
    return np.array(part.pick(answer), dtype=object)[..., at]


def _range_of(part: Part, answer: Answer) -> Any:
    """Of a ball's radius, that of its square."""
    return squared_radii(answer) if part.name == "radius" else getattr(answer, f"{part.name}_range")


def _as_tuple(values: Any) -> Any:
    """One number stands alone."""
    entries = np.ravel(np.array(values, dtype=object)).tolist()
    return entries[0] if len(entries) == 1 else tuple(entries)
