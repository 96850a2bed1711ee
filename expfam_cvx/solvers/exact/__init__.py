"""Optima in fractions, or in decimals with any number of digits, and their proofs.

A closed form's dual and a user's statement are each built into one `QuadraticProgram`. Pivoting
solves its optimality conditions, starting where float64 ended. The answer is then checked against
the program, by code that knows nothing of pivots. `exact_optimum` chooses the route.

**What a sceptic of a fraction must trust**

    typed_numbers                      which fraction a float stands for
    typed_problem, rational_problem    the data and the kernel in fractions, and that K is convex
    rational_dual, rational_statement  the two builders of the program
    rational_function                  what the second makes of each unknown function
    certificate/exact_kkt              the one check of an optimum, and of a ray
    exact_solution, roots              from the checked unknowns to the numbers that are shown
    stated_fields, rational_decision   the same for a statement's names, functions and decision
    arithmetic                         products and ranks, by FLINT

They rest on the maps of expansion/layout.py, and import none of the search. `digits` says what
Decimals add to the list.

**The search**, in which a fault can cost time or a refusal, but cannot give a wrong optimum

    float_guesses                      where to start
    parametric_pivoting                the algorithm, in any arithmetic
    pivot_systems                      its matrix in fractions and in floats
    program_pivoting                   a quadratic program in the terms of that algorithm
    centring                           which of the optimal intercepts is given
    completion                         a primal's own variables, at the optimum of its structure

`rational_optima` joins the two, and returns only what has passed the check. `solution_set` has all
the optima, and `ranges` reads from it how far the intercepts can move.

**A formula in a letter** comes from the same code, and adds to what must be trusted

    germs                              rational functions as numbers, and how far a run holds
    algebraic_numbers                  the roots at which it stops
    elimination                        products and ranks for germs
"""

from expfam_cvx.solvers.exact.exact_optimum import exact
from expfam_cvx.solvers.exact.exact_solution import ExactSolution

__all__ = ["ExactSolution", "exact"]
