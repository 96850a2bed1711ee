# %% [markdown]
# # 11. The soft margin
#
# Where classes overlap, we let point $i$ fall short of the margin by a slack $\xi_i$, at a price:
#
# $$\min \frac{\|w\|^2}{2} + C \sum_i \xi_i \quad \text{subject to} \quad
#   \log R(x_i, y_i) \ge 1 - \xi_i, \quad \xi_i \ge 0.$$
#
# The dual is that of the hard margin, with the upper bound $\alpha_i \le C$.
#
# **Claim.** The mean slack bounds the training error. A point outside the margin has
# $\alpha_i = 0$, and a point inside it has $\alpha_i = C$, so the solution is sparse where MAP's is
# dense.
#
# The least slack is $\max(0, 1 - \log R)$, and a mistake has $\log R \le 0$, so it costs at least
# 1. The multiplier is $C$ times the loss's downward slope, and this loss is flat beyond the margin.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

moons = ef.read_data("moons")
X, y, C = moons.X[:80], moons.y[:80], 2

problem = ef.Problem(ef.SoftMargin(C), X, y, kernel=ef.RBF(0.5), intercept=True)
solution = ef.solve(problem)
dense = ef.solve(problem.replace(objective=ef.MAP(sigma2=C)))

log_R, a = solution.log_odds_ratio, solution.dual_alpha
error = np.mean(solution.predict(X) != y)
print(f"training error {error:.3f} <= mean slack {solution.slacks.mean():.3f}")
print(f"support vectors: {len(solution.support)}, against {len(dense.support)} for MAP")

assert np.allclose(solution.slacks, np.maximum(0, 1 - log_R))
assert 0 < error <= solution.slacks.mean()
assert np.all(a[log_R > 1 + 1e-9] == 0)
assert np.all(a[log_R < 1 - 1e-9] == C)
assert len(solution.support) < len(dense.support) == len(X)

# %% [markdown]
# We can also write the dual in cvxpy ourselves, and have `compare` hold it against the certified
# optimum. `model.v` is $\sum_i \alpha_i y_i \phi(x_i)$, and `model.balance` is
# $\sum_i \alpha_i y_i = 0$.


# %%
def our_dual(model):
    return ef.Program(
        maximize=cp.sum(model.a) - cp.sum_squares(model.v) / 2,
        subject_to=[model.a >= 0, model.a <= C, *model.balance],
    )


assert ef.compare(problem, forms=[], statements=[our_dual]).agree

# %%
ef.plot.regions(solution)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Leave `*model.balance` out of the dual and print the comparison. Of which problem is that the
#    dual?
# 2. With `ef.RBF(2)`, draw `ef.regularization_path(problem, C=np.geomspace(0.1, 1e6, 30))` with
#    `ef.plot.path`. Why does $w$ stop changing once $C$ passes the hard margin's largest
#    multiplier?
