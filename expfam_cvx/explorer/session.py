"""An explorer: what is on offer, where a page starts, and the reply to each of its requests."""

from typing import Any, Literal

from expfam_cvx._support import clock
from expfam_cvx._support.inputs import check_number
from expfam_cvx._support.threads import blas_threads
from expfam_cvx._support.warning import muted_libraries, quietly
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.explorer import panels, takeaways
from expfam_cvx.explorer.choices import STOPS, Menu, task_of
from expfam_cvx.explorer.opening import columns_of, opening, require_same_meaning
from expfam_cvx.explorer.presets import example_for, presets
from expfam_cvx.explorer.starts import quickest_route
from expfam_cvx.explorer.state import (
    MOST_CLASSES,
    MOST_POINTS,
    MOST_SECONDS,
    NOTATION,
    Request,
    State,
    out_of_time,
    read_request,
)
from expfam_cvx.kernels import Kernel
from expfam_cvx.objectives import Objective, Writer, is_trusted
from expfam_cvx.plot import style
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.report.worked import worked_solution
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.solving import solve

PORT = 8642
"""Always the same, so that a bookmark goes on working."""
MOST_COLUMNS = 100
"""How many of a file's features the page can choose between."""


def explore(
    problem: Problem | None = None, *, beside: Objective | Writer | None = None
) -> "Explorer":
    """A page on which the points of `problem` are moved. A notebook shows it; else call `serve()`.

    Args:
        problem: at most 600 points in 5 classes. Without it, the page opens on an example.
        beside: a second objective, for the same points and kernel.
    """
    explorer = Explorer()
    if problem is not None or beside is not None:
        explorer.open(explorer.problem if problem is None else problem, beside)
    return explorer


class _SupersededError(ExpfamError):
    """The page has asked for something newer."""


class Explorer:
    """What `explore` returns. The arguments are those of `solve`."""

    def __init__(
        self, form: str | None = None, solver: str | None = None, time_limit: float | None = None
    ) -> None:
        self.seconds = MOST_SECONDS if time_limit is None else time_limit
        check_number("time_limit", self.seconds, above=0)
        asked = {"form": form, "solver": solver}
        self._route: dict[str, Any] = {
            name: asked[name] for name in asked if asked[name] is not None
        }
        self._menu = Menu()
        self._examples = dict(presets())
        self._first = self._state = next(iter(self._examples.values()))
        self._columns: dict[str, list[float]] = {}
        self._starts: dict[int, Solution] = {}
        self._newest: dict[str, Request] = {}

    def open(
        self, problem: Problem, beside: Objective | Writer | None = None, target: str | None = None
    ) -> State:
        """Start pages from `problem`, whose regression `target` may have a name."""
        require_problem(problem)
        require_same_meaning(problem)
        self._columns = dict(list(columns_of(problem).items())[:MOST_COLUMNS])
        settings = [self._menu.setting(problem)]
        if beside is not None:
            if not isinstance(beside, Objective):  # a function takes its task from the data
                beside = problem.replace(objective=beside).objective
            if not is_trusted(beside) and task_of(beside) == task_of(problem.objective):
                require_same_meaning(problem.replace(objective=beside))
            picked = self._menu.objectives.admit(beside)
            settings.append(settings[0].model_copy(update={"objective": picked}))
        self._first = self._state = opening(problem, settings, target or NOTATION.target)
        self._examples = {"Your data": self._first} | self._examples
        return self._first

    def open_example(self, objective: Objective, kernel: Kernel, coding: str | None) -> None:
        """Start pages from the example that suits `objective`, with a free intercept."""
        example = example_for(objective)
        stated = self._menu.arguments(example, example.settings[0])
        stated |= {"objective": objective, "kernel": kernel}
        problem = Problem(**stated, coding=coding and coding.replace("-", "_"))
        columns_of(problem)  # which refuses a Gram matrix
        settings = [self._menu.setting(problem)]
        self._first = self._state = example.model_copy(update={"settings": settings})

    @property
    def problem(self) -> Problem:
        """The problem in the first panel, as the page now has it."""
        return Problem(**self._menu.arguments(self._state, self._state.settings[0]))

    def serve(self, port: int = PORT, *, browser: bool = True) -> None:
        """Serve the page to this machine alone, until Ctrl-C. Port 0 is any that is free."""
        from expfam_cvx.explorer.server import serve

        serve(self, port, browser)

    def reply(self, message: str | bytes) -> dict[str, Any]:
        """The reply to a page's JSON. If it cannot be met, that is {"error": why}."""
        try:
            request = read_request(message)
            if request.want == "opening":
                return self._opening(request.state)
            if request.state is None:
                raise InputError("The request holds no state.")
            with quietly(), muted_libraries():
                if request.want in ("sketch", "answer"):
                    return {"panels": self._panels(request, request.state)}
                return {"text": self._takeaway(request.want, request.state)}
        except Exception as error:  # a page that gets no reply would wait for ever
            return {"error": panels.message_of(error)}

    def __repr__(self) -> str:
        return f"<Explorer of {len(self._state.points)} points: serve() opens it in a browser>"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        from expfam_cvx.explorer.widget import Widget

        return Widget(self)._repr_mimebundle_(**options)

    def _opening(self, bookmarked: State | None) -> dict[str, Any]:
        return {
            "state": (bookmarked or self._first).model_dump(),
            "examples": {name: state.model_dump() for name, state in self._examples.items()},
            "columns": list(self._columns.items()),
            "objectives": self._menu.objectives.listed(),
            "kernels": self._menu.kernels.listed(),
            "stops": STOPS,
            "colours": [style.colour(at) for at in range(MOST_CLASSES + 1)],
            "markers": [style.marker(at) for at in range(MOST_CLASSES)],
            "ink": style.INK,
            "notation": {
                "first": NOTATION.first,
                "multiplier": NOTATION.multiplier,
                "weight": NOTATION.weight,
                "states": style.state_names(NOTATION, is_signed=True),
            },
            "mostPoints": MOST_POINTS,
        }

    def _panels(self, request: Request, state: State) -> list[panels.Panel]:
        self._state = state
        self._newest[request.page] = request
        deadline = self._deadline()
        found = []
        for at in range(len(state.settings)):
            with quietly() as notes, blas_threads(1):  # idle threads would spin against the browser
                try:
                    panel = self._panel(request, state, at, deadline)
                except _SupersededError:
                    raise
                except Exception as error:
                    panel = panels.failure(error, state, request.window)
            found.append(panel | {"notes": [*panel["notes"], *dict.fromkeys(notes)]})
        if self._newest.get(request.page) is request:
            self._newest.pop(request.page, None)
        return found

    def _panel(self, request: Request, state: State, at: int, deadline: float) -> panels.Panel:
        problem = Problem(**self._menu.arguments(state, state.settings[at]))
        if request.want == "sketch":
            route = self._route or quickest_route(problem, self._starts.get(at))
            self._starts[at] = solution = self._solve(problem, deadline, route)
            return panels.sketch(solution, state, request.window)

        def require_newest(_: object = None) -> None:
            if self._newest.get(request.page) is not request:
                raise _SupersededError("A newer request has replaced this one.")

        # An answer has no warm start, so that it does not depend on the way that led to it.
        solution = self._solve(problem, deadline, self._route | {"callback": require_newest})
        require_newest()
        fractions = panels.in_fractions(problem, state)
        require_newest()
        # Where the optimum is not unique, that of the fractions may be another.
        self._starts[at] = shown = fractions.to_solution() if fractions else solution
        return panels.answer(shown, fractions, solution.solver, state, request.window)

    def _takeaway(self, want: str, state: State) -> str:
        if want == "csv":
            return takeaways.csv(state, self._menu)
        stated = [self._menu.arguments(state, setting) for setting in state.settings]
        if want == "python":
            are_exact = [bool(panels.in_fractions(Problem(**each), state)) for each in stated]
            return takeaways.python(stated, are_exact, self._route)
        # The first panel's: a LaTeX file holds one document.
        problem = Problem(**stated[0])
        fractions = panels.in_fractions(problem, state)
        result = fractions or self._solve(problem, self._deadline(), self._route)
        format: Literal["latex", "markdown"] = "latex" if want == "latex" else "markdown"
        return worked_solution(result, format)

    def _deadline(self) -> float:
        return clock.now() + self.seconds

    def _solve(self, problem: Problem, deadline: float, options: dict[str, Any]) -> Solution:
        left = round(deadline - clock.now(), 2)
        if left <= 0:
            raise InputError(out_of_time(self.seconds))
        return solve(problem, **options, time_limit=left)
