"""A user's statement in cvxpy: its checks, what it uses, and the cone program that it becomes.

- `convexity`, `broadcasting`: refuse what is not convex, or is not what was meant.
- `canonical`: the cone program of the statement, with no kernel in it.
- `usage`: what it uses of each unknown function, and where that is in the cone program.
- `decision`: what it says that it predicts.
- `conditions`: its constraints and domains, for the proof to evaluate.
- `gains`: the multipliers of the constraint in `margin=`.
- `tied`: the cone program with the kernel in it, which is what is solved.
- `predictability`: whether theta and the intercept suffice to predict.
- `printing`: a piece of it, for a message.
"""
