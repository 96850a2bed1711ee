# %% [markdown]
# # 18. An objective of your own
#
# Replace the soft margin's normal prior by a Laplace prior, and it becomes the 1-norm machine:
#
# $$\min \lambda \|w\|_1 + \sum_i \max(0, 1 - y_i f(x_i)).$$
#
# **Claim.** The answer is sparse twice. A point beyond the margin has $\alpha_i = 0$. And a weight
# can be non-zero only where its feature's correlation with the multipliers,
# $v_j = \sum_i \alpha_i y_i x_{ij}$, reaches $\lambda$.
#
# The Lagrangian holds $\lambda \|w\|_1 - w \cdot v$, which is bounded below
# only if every $|v_j| \le \lambda$. Where $|v_j| < \lambda$, it is least at $w_j = 0$.

# %%
from dataclasses import dataclass

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef


@dataclass(frozen=True)
class OneNormMachine(ef.Objective):
    penalty: float = 5

    def primal(self, model):
        hinge = cp.sum(cp.pos(1 - model.margins))
        return ef.Program(minimize=self.penalty * cp.norm1(model.theta) + hinge)


data = ef.read_data("breast-cancer", standardize=True)
X, y = data.X[:200], data.y[:200]
problem = ef.Problem(OneNormMachine(), X, y, intercept=True)
solution = ef.solve(problem)

used, a = solution.theta != 0, solution.dual_alpha
v = X.T @ (a * np.where(y == solution.classes[1], 1, -1))
print(f"value {solution.value:.6f}, {solution.certificate.status}")
print(f"{used.sum()} of {len(used)} features, {len(solution.support)} of {len(X)} points")

assert solution.certificate.status == "certified"
assert np.all(a[solution.margins > 1 + 1e-9] == 0)
assert np.allclose(v[used], 5 * np.sign(solution.theta[used]))
assert np.all(np.abs(v[~used]) < 5)

# %% [markdown]
# We wrote only the primal, and the package derived a dual from it. Here is the dual by hand.
# `compare` solves both, and holds them against the certified optimum.


# %%
def our_dual(model):
    return ef.Program(
        maximize=cp.sum(model.a),
        subject_to=[model.a >= 0, model.a <= 1, cp.abs(model.v) <= 5, *model.balance],
    )


assert ef.compare(problem, statements=[our_dual]).agree

# %%
path = ef.regularization_path(problem, penalty=np.geomspace(1, 100, 25))
_, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
ax.semilogx(path.values, [each.theta for each in path.solutions], drawstyle="steps-mid")
ax.set(xlabel="penalty λ", ylabel="weight of each feature", title="Weights fall to exactly zero")
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. The weights jump as $\lambda$ changes, and stay still in between. Why must a linear program's?
# 2. Add `model.squared_norm / 2` to the objective, for the elastic net. What is the dual now?
# 3. Penalise `cp.norm1(model.alpha)` instead, under `ef.RBF()`. Compare the points with a non-zero
#    `primal_alpha` and those with a non-zero `dual_alpha`.
