# %% [markdown]
# # 9. The hard margin, by hand
#
# Ask that every label beat its rivals by $\log R \ge 1$, and take the $w$ that the normal
# prior likes best. For two classes, $\phi(x, y) = y x / 2$ and an intercept $b$ make
# $\log R = y (w \cdot x + b)$, which gives the support vector machine:
#
# $$\min \frac{\|w\|^2}{2} \quad \text{subject to} \quad
#   y_i (w \cdot x_i + b) \ge 1.$$
#
# Its dual maximises $\sum_i \alpha_i - \|w\|^2 / 2$ over $\alpha \ge 0$, where
# $w = \sum_i \alpha_i y_i x_i$ and $\sum_i \alpha_i y_i = 0$.
#
# **Claim.** For the five points below, $w = (2/3, 1)$ and $b = -1$. The empty strip has the
# width $2 / \|w\|$, which is the distance between the classes' hulls.
#
# Guess that points 1, 2 and 3 lie on the margin. Point 1 gives $b = -1$, and then points 2 and 3
# give $3 w_1 = 2$ and $2 w_2 = 2$. Then $w = \alpha_2 (3, 0) + \alpha_3 (0, 2)$ gives
# $\alpha_2 = 2/9$ and $\alpha_3 = 1/2$, and the balance gives $\alpha_1 = 13/18$. No multiplier is
# negative, and points 4 and 5 lie outside the strip, so the guess was right.

# %%
from fractions import Fraction

import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

X = np.array([[0, 0], [3, 0], [0, 2], [-1, -1], [3, 2]])
y = np.array([-1, 1, 1, -1, 1])

problem = ef.Problem(ef.HardMargin(), X, y, intercept=True)
answer = ef.exact(problem)
for name in ("theta", "intercept", "dual_alpha", "geometric_margin", "distances"):
    print(f"{name:16}", *np.ravel(getattr(answer, name)))

# %% [markdown]
# `exact` works in fractions, so these checks need no tolerance. The point of the positive hull
# that is nearest to the origin lies on the line $2 x_1 + 3 x_2 = 6$, at the distance
# $6 / \sqrt{13}$.

# %%
w, alpha = answer.theta, answer.dual_alpha

assert list(w) == [Fraction(2, 3), 1]
assert answer.intercept == -1
assert list(alpha) == [Fraction(13, 18), Fraction(2, 9), Fraction(1, 2), 0, 0]
assert w @ w / 2 == alpha.sum() - w @ w / 2 == answer.value
assert (2 * answer.geometric_margin) ** 2 == 4 / (w @ w) == Fraction(36, 13)
assert list(answer.distances[:3]) == [answer.geometric_margin] * 3

# %% [markdown]
# The lecture's version has no intercept. Its boundary then passes through the origin, where point 1
# lies, and there is no solution. The error's witness weights points so that
# $\sum_i \alpha_i y_i x_i = 0$. Their margins then average 0 for every $w$, and cannot all reach 1.

# %%
try:
    ef.solve(problem.replace(intercept=False))
except ef.NotSeparableError as error:
    witness = error.witness
else:
    raise AssertionError("No line through the origin has the origin on one side.")

assert np.all(witness >= 0)
assert np.isclose(witness.sum(), 1)
assert np.allclose((witness * y) @ X, 0)

# %%
ef.plot.draw(answer, row_numbers=True)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Move point 5 to $(1, 1)$ and solve by hand. `ef.worked_solution` sets out the answer
#    of `exact` as a handout to compare with.
# 2. Double every coordinate. What happens to $w$, $b$ and the multipliers?
