"""The algorithms for a hinge's dual, the quadratic program that `losses/kkt.py` states.

To the last digits, on the rows that they are given:

    active_set            any hinge, one bound at a time, with the factor in `face`
    block_pivoting        a large face, many bounds at a time, from a start that is near

For many rows and a kernel, by solving for some of the rows:

    chunking              a small support: `smo` finds the face, and `small_faces` solves it
    shrinking             any size: `decomposition` gets near, and the two above finish
    repeats               merges equal rows for it
    decomposition         a working set at a time, which `subproblems` hands to `smo`
    interior_point        where that stalls, and `low_rank` finds features for the kernel

For many rows of explicit features:

    coordinate_descent    sparse ones
    augmented_lagrangian  few of them, or sparse ones on which coordinate descent is slow

None of them is trusted: the certificate judges whatever they return. So a constant that is called
*tuned* was chosen by trial and has no theory behind it. It affects how soon an answer is proved,
and cannot make a wrong one pass. Those that may stall give up by the rule of `patience`, and each
also stops when its monitor's time has run out.

Importing `smo`, or any module that uses compiled code, loads Numba. `active_set` does not.
"""
