# %% [markdown]
# # 9. The hard margin, by hand
#
# Ask that every label beat its rivals by $\log R \ge 1$, and take the $\theta$ that the normal
# prior likes best. For two classes, $\phi(x, y) = y x / 2$ and an intercept $b$ make
# $\log R = y (\langle x, \theta \rangle + b)$, which gives the support vector machine:
#
# $$\min \frac{\|\theta\|^2}{2} \quad \text{subject to} \quad
#   y_i (\langle x_i, \theta \rangle + b) \ge 1.$$
#
# Its dual maximises $\sum_i a_i - \|\theta\|^2 / 2$ over $a \ge 0$, where
# $\theta = \sum_i a_i y_i x_i$ and $\sum_i a_i y_i = 0$.
#
# **Claim.** For the five points below, $\theta = (2/3, 1)$ and $b = -1$. The empty strip has the
# width $2 / \|\theta\|$, which is the distance between the classes' hulls.
#
# Guess that rows 0, 1 and 2 lie on the margin. Row 0 gives $b = -1$, and then rows 1 and 2
# give $3 \theta_1 = 2$ and $2 \theta_2 = 2$. Then $\theta = a_1 (3, 0) + a_2 (0, 2)$ gives
# $a_1 = 2/9$ and $a_2 = 1/2$, and the balance gives $a_0 = 13/18$. No multiplier is negative, and
# rows 3 and 4 lie outside the strip, so the guess was right.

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
theta, a = answer.theta, answer.dual_alpha

assert list(theta) == [Fraction(2, 3), 1]
assert answer.intercept == -1
assert list(a) == [Fraction(13, 18), Fraction(2, 9), Fraction(1, 2), 0, 0]
assert theta @ theta / 2 == a.sum() - theta @ theta / 2 == answer.value
assert (2 * answer.geometric_margin) ** 2 == 4 / (theta @ theta) == Fraction(36, 13)
assert list(answer.distances[:3]) == [answer.geometric_margin] * 3

# %% [markdown]
# The lecture's version has no intercept. Its boundary then passes through the origin, where row 0
# lies, and there is no solution. The error's witness weights rows so that $\sum_i w_i y_i x_i = 0$.
# Their margins then average 0 for every $\theta$, and cannot all reach 1.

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
# 1. Move row 4 to $(1, 1)$ and solve by hand. `ef.worked_solution` sets out the answer
#    of `exact` as a handout to compare with.
# 2. Double every coordinate. What happens to $\theta$, $b$ and the multipliers?
