"""The optimum as piecewise formulas in a letter.

The exact solver is run on germs (solvers/exact/germs.py) in place of fractions. One run gives the
formulas just above a value of the letter, proves them, and finds how far the proof holds.

    parametric, changes  the user's request, read and checked
    lettering            the problem with germs in it
    stand_ins            its statement in floats, which are all that cvxpy knows
    lettered_statement   from those floats back to germs
    lettered_programs    what a dual and a statement each make of their program's unknowns
    walk                 the cells, from one end of the range to the other
    expressions, cases   from germs to SymPy, and from cells to pieces
    pieces               what the user gets

Pages import `pieces` and `changes`, which do not load SymPy. So this file imports nothing.
"""
