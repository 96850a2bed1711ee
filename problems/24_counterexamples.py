# %% [markdown]
# # 24. The smallest data that tell two programs apart
#
# A free intercept $b$ adds the constraint $\sum_i \alpha_i y_i = 0$ to the soft margin's dual,
#
# $$\max \sum_i \alpha_i - \frac{\|v\|^2}{2} \quad \text{subject to} \quad 0 \le \alpha_i \le C,
#   \qquad v = \sum_i \alpha_i y_i x_i.$$
#
# **Claim.** A dual that forgets it can have the right value on some data, and yet two points refute
# it. Likewise one slack for each point and one for each rival are the same on two classes, and
# three points of three classes tell them apart.
#
# On $x = -1$ and $x = 1$ the best intercept is 0, so forgetting it costs nothing.

# %%
from fractions import Fraction

import cvxpy as cp
import matplotlib.pyplot as plt

import expfam_cvx as ef


def forgetful(model):
    a = model.a
    return ef.Program(maximize=cp.sum(a) - cp.sum_squares(model.v) / 2, subject_to=[a >= 0, a <= 1])


lucky = ef.Problem(ef.SoftMargin(1), [[-1], [1]], [-1, 1], intercept=True)
assert ef.compare(lucky, forms=[], statements=forgetful).agree

found = ef.counterexample(ef.SoftMargin(1), forgetful, intercept=True)
print(f"x = {found.X.ravel()}, y = {found.y}: primal {found.a.value}, dual {found.b.value}")

# %% [markdown]
# By hand: $x = 0$ and $x = 2$ are separated by $w = 1$ and $b = -1$, at a cost of $1/2$. In the
# forgetful dual $v = 2 \alpha_2$, so $\alpha_1$ rises to its upper bound for nothing, and
# $\alpha_2 - 2 \alpha_2^2$ is greatest at $1/4$. That gives $9/8$, and no true dual is ever above
# its primal.

# %%
assert found.X.tolist() == [[0], [2]]
assert (found.a.value, found.b.value) == (Fraction(1, 2), Fraction(9, 8))
assert list(found.b.dual_alpha) == [1, Fraction(1, 4)]

# %% [markdown]
# With one rival, a point's worst slack is also the sum of its slacks. So on two classes the search
# finds nothing, though it is this argument that is the proof. On three, we ask for distinct points.


# %%
def distinct(X, y):
    return len(set(map(tuple, X))) == len(X)


pair = ef.SoftMargin(1), ef.Ranking(1)
assert not ef.counterexample(*pair, classes=2, tries=50)

three = ef.counterexample(*pair, classes=3, where=distinct)
print(f"x = {three.X.ravel()}, y = {three.y}: {three.a.value} against {three.b.value}")
assert three.X.shape == (3, 1)
assert three.a.value < three.b.value  # a sum of slacks is at least their maximum

# %%
ef.plot.draw(found)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Mend the dual with `*model.balance`, and search again. What does the result prove?
# 2. Leave out `a <= 1` instead. Guess the smallest counterexample before you run the search.
# 3. Leave out `where=distinct`, and work out both values on the points that are found.
# 4. Compare `SoftMargin(100)` with `SoftMargin(200)` under `by="classifier"`. Why must the points
#    lie nearly on a line through the origin?
