# %% [markdown]
# # 23. A letter in the problem
#
# Homework often has a letter in it.
#
# 1. The points $-1$ and $1/2$ are negative, and $1$ and $2$ are positive. Give the soft margin's
#    $w$ as a function of $C$. What happens as $C$ grows?
# 2. The point $(0, 0)$ is negative, and $(3, 0)$ and $(t, 1)$ are positive. For which $t$ is
#    $(3, 0)$ a support vector of the hard margin?
# 3. Now that point moves along the axis, as $(t, 0)$. For which $t$ is there a hard margin?
#
# **Claim.** Once we know which multipliers are 0 and which are at their bound, the KKT conditions
# are linear equations. So the optimum is a ratio of polynomials in the letter, until a multiplier
# meets a bound or a point meets the margin. There the next formula takes over.

# %%
import matplotlib.pyplot as plt
import sympy

import expfam_cvx as ef

C, t = sympy.symbols("C t", real=True)
line = ef.Problem(ef.SoftMargin(), [[-1], [0.5], [1], [2]], [-1, -1, 1, 1], intercept=True)
along_c = ef.parametric(line, C, between=(0, sympy.oo), C=C)

for span, theta in along_c.cases(lambda answer: answer.theta[0]):
    print(f"from C = {span.low} to {span.high}, w = {theta}")

# %% [markdown]
# For a small $C$ every multiplier is at its bound, so $w = C \sum_i y_i x_i = 7C/2$. The
# intercept is then not unique, since no point lies on the margin to fix it. For a large $C$ no
# slack is worth its price, and we have the hard margin. Its largest multiplier is 8, so $C = 8$ is
# large enough.

# %%
hard = ef.exact(line.replace(objective=ef.HardMargin()))
first = along_c.pieces[0]
limit = along_c.limits[1]

assert first.theta[0] == 7 * C / 2
assert first.not_unique == ("intercept",)
assert limit.theta[0] == hard.theta[0] == 4
assert along_c.breakpoints[-1] == max(hard.dual_alpha) == 8
print(f"as C grows, w = {limit.theta[0]} and b = {limit.intercept}")

# %% [markdown]
# ## A moving point
#
# If $(0, 0)$ and $(t, 1)$ are the only support vectors, the boundary bisects them: $b = -1$ and
# $w = 2 (t, 1) / (t^2 + 1)$. That is optimal just if $(3, 0)$ keeps its margin,
#
# $$\frac{6 t}{t^2 + 1} - 1 \ge 1, \quad \text{or} \quad t^2 - 3 t + 1 \le 0.$$
#
# So the data are whole numbers, but the breakpoints are $(3 \pm \sqrt 5) / 2$.

# %%
plane = ef.Problem(ef.HardMargin(), [[0, 0], [3, 0], [1, 1]], [-1, 1, 1], intercept=True)
moving = ef.parametric(plane, t, between=(-1, 4), X=[[0, 0], [3, 0], [t, 1]])
(idle,) = (piece for piece in moving.pieces if 1 not in piece.support)

assert {idle.low, idle.high} == set(sympy.solve(t**2 - 3 * t + 1))
assert list(idle.theta) == [2 * t / (t**2 + 1), 2 / (t**2 + 1)]
print(f"(3, 0) is a support vector, except from t = {idle.low} to {idle.high}")

# %% [markdown]
# On the axis, the negative point lies between the positive ones if $t \le 0$, and no line
# separates them. Just beyond that, the margin is $t / 2$, and the value $2 / t^2$ has a pole.

# %%
on_axis = ef.parametric(plane, t, between=(-1, 4), X=[[0, 0], [3, 0], [t, 0]])
overlapping, near, far = on_axis.pieces

assert overlapping.status == "infeasible"
assert (overlapping.high, overlapping.includes_high) == (0, True)
assert near.value == 2 / t**2
assert on_axis.at(0.5).geometric_margin == sympy.Rational(1, 4)
print(f"on the axis, there is no optimum up to t = {overlapping.high}")
print(f"the value is then {near.value}, and from t = {far.low} it is {far.value}")

# %%
_, axes = plt.subplots(1, 3, figsize=(14, 4.8), layout="constrained")
titles = ["1. The soft margin", "2. The point (t, 1)", "3. The point (t, 0)"]
for ax, formulas, title in zip(axes, [along_c, moving, on_axis], titles, strict=True):
    ef.plot.formulas(formulas, ax, of="weights", title=title, legend="below")
plt.show()

# %% [markdown]
# `print(moving)` has all the formulas, and says which point enters or leaves at each breakpoint. A
# notebook typesets them, and `ef.worked_solution(moving, "latex")` is a handout.

# %% [markdown]
# ## Exercises
#
# 1. Between $C = 4/21$ and $4/3$, $w$ does not change. Which two points hold it, and what
#    changes instead?
# 2. State the first question with `C=1 / t`. What is $w$ as the penalty $t$ grows?
# 3. Why does the formula of the second question change again at $t = 3$?
# 4. Give the third question a soft margin with $C = 1$. Where is the value greatest?
