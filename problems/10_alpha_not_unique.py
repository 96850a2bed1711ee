# %% [markdown]
# # 10. One hyperplane, many alphas
#
# The objective $\|w\|^2 / 2$ is strictly convex, so the hard margin has one optimal $w$.
# Its multipliers are any $\alpha \ge 0$ that are 0 off the margin and satisfy
#
# $$\sum_i \alpha_i y_i x_i = w, \qquad \sum_i \alpha_i y_i = 0.$$
#
# In the plane those are three equations, and four points on the margin give them four unknowns.
#
# **Claim.** For the points below, $w = (1, 0)$, and the optimal multipliers are
#
# $$\alpha = (1/2, \; 2t, \; 1/2 - 3t, \; t, \; 0, \; 0) \quad \text{for } 0 \le t \le 1/6.$$
#
# So "how many support vectors are there?" has three right answers: 2, 3 and 4.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

X = np.array([[-1, 0], [1, -1], [1, 0], [1, 2], [-2, 1], [3, 1]])
y = np.array([-1, 1, 1, 1, -1, 1])

problem = ef.Problem(ef.HardMargin(), X, y, intercept=True)
solution = ef.solve(problem)


def multipliers(t):
    return np.array([1 / 2, 2 * t, 1 / 2 - 3 * t, t, 0, 0])


for t, n_support in [(0, 2), (1 / 6, 3), (1 / 12, 4)]:
    alpha = multipliers(t)
    assert np.allclose((alpha * y) @ X, solution.theta)
    assert ef.verify(problem, dual_alpha=alpha).optimal
    assert np.count_nonzero(alpha) == n_support

assert not ef.verify(problem, dual_alpha=multipliers(1 / 5)).optimal

# %% [markdown]
# A solver returns one of these optima, and another solver may return another. `sparsity` describes
# them all. Each multiplier is linear in $t$, so its range ends at $t = 0$ and $t = 1/6$.

# %%
found = ef.sparsity(solution)
print("support vectors in every optimum: points", found.must_support + 1)  # Python counts from 0
print("in some: points", found.may_support + 1)
print("in none: points", found.cannot_support + 1)

assert not found.unique
assert np.allclose(found.alpha_min, np.minimum(multipliers(0), multipliers(1 / 6)))
assert np.allclose(found.alpha_max, np.maximum(multipliers(0), multipliers(1 / 6)))

# %%
ax = ef.plot.regions(solution)
for row in [*found.must_support, *found.may_support]:
    low, high = found.alpha_min[row], found.alpha_max[row]
    text = f"α = {low:.3g}" if np.isclose(low, high) else f"0 ≤ α ≤ {high:.3g}"
    ax.annotate(text, X[row], xytext=(14, -4), textcoords="offset points", fontsize=12)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Move point 3 to $(0.9, 0)$, and then to $(1.1, 0)$. Are the multipliers unique, and which
#    points are support vectors?
# 2. With `kernel=ef.RBF(1)`, distinct points have independent features. Show that the multipliers
#    are then unique, and find the change to the data that undoes this.
