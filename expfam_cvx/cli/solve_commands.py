"""The commands about one problem and its answer: solve, derive and sparsity."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import expfam_cvx as ef
from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.cli.options import ProblemOptions, option
from expfam_cvx.cli.output import OutputOptions, mention_intercept, progress_line
from expfam_cvx.cli.picture_options import PointOptions
from expfam_cvx.cli.typer_adapter import flag, given

if TYPE_CHECKING:
    from expfam_cvx.problem.notation import Notation


@dataclass(frozen=True)
class SolverOptions:
    form: Annotated[
        str | None, option("Solver", "representer, factored, features, loss or dual.")
    ] = None
    solver: Annotated[
        str | None, option("Solver", "OSQP, ECOS, CLARABEL, native, or another that cvxpy has.")
    ] = None
    time_limit: Annotated[float | None, option("Solver", "In seconds.", metavar="NUMBER")] = None

    def solve(self, problem: "ef.Problem") -> "ef.Solution":
        with progress_line() as callback:
            return ef.solve(problem, **vars(self), callback=callback)


@dataclass(frozen=True)
class SaveOptions:
    save: Annotated[
        Path | None, option("Output", "Store what predict needs of the model.", metavar="FILE")
    ] = None
    with_data: Annotated[
        bool, option("Output", "Store all the training data too, for verify.", "--with-data")
    ] = False

    def __post_init__(self) -> None:
        if self.with_data and self.save is None:
            raise ef.InputError("--with-data applies only to a model file. Add --save FILE.")

    def write(self, solution: "ef.Solution") -> None:
        """Save it if that is asked for, and say how much of the training data the file holds."""
        from expfam_cvx._support.inputs import counted
        from expfam_cvx.solution import predictor_of

        if self.save is None:
            return
        ef.save(solution, self.save, self.with_data)
        n_rows = len(solution.problem.data)
        n_held = n_rows if self.with_data else predictor_of(solution).expansion.n_rows
        share = {0: "none of the", n_rows: "all"}.get(n_held, f"{n_held:,} of the")
        note = f"Saved {self.save}, which holds {share} {counted(n_rows, 'training point')}"
        why = ": its predictions need them" if n_held and not self.with_data else ""
        typer.echo(f"{note}{why}.", err=True)


@dataclass(frozen=True)
class DocumentOptions:
    latex: Annotated[Path | None, option("Output", "Write a handout in LaTeX.", metavar="FILE")] = (
        None
    )
    markdown: Annotated[
        Path | None, option("Output", "Write a handout in Markdown.", metavar="FILE")
    ] = None
    notation: Annotated[
        Any,
        option(
            "Output",
            "textbook (w, points from 1) or lecture (theta, rows from 0). Default: textbook.",
            parser=str,
            metavar="NAME",
        ),
    ] = None

    def chosen_notation(self) -> "Notation":
        """Ask first, so that an unknown one is refused before any time goes into solving."""
        from expfam_cvx.problem.notation import notation_named

        return notation_named(self.notation)

    def write(self, result: "ef.Solution | ef.ExactSolution | ef.Derivation | ef.Formulas") -> None:
        formats: tuple[Literal["latex", "markdown"], ...] = ("latex", "markdown")
        for path, format in zip((self.latex, self.markdown), formats, strict=True):
            if path is not None:
                with atomic_write(path) as file:
                    file.write(ef.worked_solution(result, format, notation=self.notation).encode())


@dataclass(frozen=True)
class _ExactOption:
    """A class of its own, so that --exact comes before the handouts in the help."""

    exact: Annotated[
        bool, option("Output", "Answer in fractions, proved in rational arithmetic.", "--exact")
    ] = False


@dataclass(frozen=True)
class HandoutOptions(DocumentOptions, _ExactOption):
    digits: Annotated[
        int | None, option("Output", "Answer with this many proved digits.", metavar="N")
    ] = None

    @property
    def exact_flag(self) -> str | None:
        """The option that asks for `exact` in place of `solve`, if there is one."""
        if self.digits is not None:
            return "--digits"
        return "--exact" if self.exact else None

    def answer(
        self, problem: "ef.Problem", route: SolverOptions
    ) -> "ef.Solution | ef.ExactSolution":
        """The result of `solve` or of `exact`, with its handouts written."""
        names = list(given(vars(route)))
        if self.exact_flag and names:
            clash = f"{flag(names[0])} does not apply to {self.exact_flag}"
            raise ef.InputError(f"{clash}. Leave one of them out.")
        result = ef.exact(problem, digits=self.digits) if self.exact_flag else route.solve(problem)
        self.write(result)
        return result


def solve(
    problem: ProblemOptions,
    route: SolverOptions,
    handout: HandoutOptions,
    store: SaveOptions,
    picture: PointOptions,
    output: OutputOptions,
) -> None:
    """Solve an objective, prove the answer, and show its weights and multipliers."""
    if handout.exact_flag and store.save:
        raise ef.InputError(
            f"A model file holds floats, so --save does not apply to {handout.exact_flag}."
        )
    notation = handout.chosen_notation()
    with picture.drawing_overlap(handout.notation):
        answer = handout.answer(problem.build(), route)
    if isinstance(answer, ef.Solution):
        store.write(answer)
    picture.draw(answer, handout.notation)
    output.show(answer, notation=notation)
    mention_intercept(answer)


def derive(problem: ProblemOptions, documents: DocumentOptions, output: OutputOptions) -> None:
    """Derive an objective's dual through its Lagrangian, as one would by hand."""
    derivation = ef.derive_dual(problem.build(), notation=documents.notation)
    documents.write(derivation)
    output.show(derivation)
    mention_intercept(derivation)


@dataclass(frozen=True)
class SparsityOptions:
    leave_one_out: Annotated[
        bool,
        option("Sparsity", "Find the leave-one-out error of this fixed kernel.", "--leave-one-out"),
    ] = False
    side_by_side: Annotated[
        bool, option("Sparsity", "Set the usual objectives beside this one.", "--side-by-side")
    ] = False
    errors: Annotated[
        list[float] | None,
        option(
            "Sparsity",
            "For map, count the points that keep every margin within this. It may be repeated.",
            "--error",
            metavar="NUMBER",
        ),
    ] = None
    n_jobs: Annotated[int | None, option("Sparsity", "Leave-one-out fits to run at once.")] = None


def sparsity(
    problem: ProblemOptions,
    extras: SparsityOptions,
    route: SolverOptions,
    picture: PointOptions,
    output: OutputOptions,
) -> None:
    """Show which multipliers are zero, free or bound, and whether others would do as well."""
    with picture.drawing_overlap():
        result = ef.sparsity(route.solve(problem.build()), **given(vars(extras)))
    picture.draw(result)
    output.show(result)
    mention_intercept(result)
