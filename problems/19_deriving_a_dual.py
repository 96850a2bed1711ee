# %% [markdown]
# # 19. Deriving a dual
#
# Change the soft margin so that a slack costs its square:
#
# $$\min \frac{\|w\|^2}{2} + C \sum_i \xi_i^2 \quad \text{subject to} \quad
#   y_i (w \cdot x_i + b) \ge 1 - \xi_i.$$
#
# Give each constraint a multiplier $\alpha_i \ge 0$. The Lagrangian's derivatives in $w$ and $b$
# say what they always do: $w = \sum_i \alpha_i y_i x_i$ and $\sum_i \alpha_i y_i = 0$. The one in
# $\xi_i$ used to bound $\alpha_i$ by $C$. Now it says $\xi_i = \alpha_i / (2 C)$.
#
# **Claim.** The dual is the hard margin's, with $1 / (2 C)$ added to the diagonal of the Gram
# matrix. So squared slacks are a hard margin in a space with one more axis for each point.

# %%
from dataclasses import dataclass

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef


@dataclass(frozen=True)
class SquaredSlacks(ef.Objective):
    C: float = 1

    def primal(self, model):
        xi = cp.Variable(model.shape, name="xi")
        cost = model.squared_norm / 2 + self.C * cp.sum_squares(xi)
        return ef.Program(minimize=cost, margin=model.margins >= 1 - xi)


X, y, C = np.array([[0], [1], [2], [4]]), np.array([-1, 1, -1, 1]), 2
problem = ef.Problem(SquaredSlacks(C), X, y, intercept=True)
derivation = ef.derive_dual(problem)

print(derivation.lagrangian)
for step in derivation.steps:
    if step.section in ("Stationarity", "Dual"):
        print(*step.formulas, sep="\n")

assert "− 1/(4C) Σ_i α_i²" in derivation.dual

# %% [markdown]
# `print(derivation)` has every step with its reason, and in a notebook `derivation` is typeset.
# Now check the claim. No line separates these points, but the kernel with a ridge does.

# %%
ridged = X @ X.T + np.eye(len(X)) / (2 * C)
hard = ef.Problem(ef.HardMargin(), ridged, y, kernel=ef.Precomputed(), intercept=True)
ours, twin = ef.solve(problem), ef.solve(hard)
print("α =", ours.dual_alpha.round(4))

assert np.isclose(ours.value, twin.value)
assert np.allclose(ours.dual_alpha, twin.dual_alpha)

# %% [markdown]
# Weak duality says that the dual function at any feasible $\alpha$ is at most the primal's
# optimum. Along the ray $t \alpha^*$, which stays feasible, it is a parabola that touches the
# optimum at $t = 1$.

# %%
t = np.linspace(0, 2, 101)
alphas = np.outer(t, ours.dual_alpha)
dual = alphas.sum(axis=1) - np.einsum("ti,ij,tj->t", alphas * y, ridged, alphas * y) / 2

assert np.isclose(dual.max(), ours.value)
assert np.isclose(t[dual.argmax()], 1)

_, ax = plt.subplots(layout="constrained")
ax.plot(t, dual, label="the dual function at t α*")
ax.axhline(ours.value, color="black", linestyle="--", label="the primal's optimum")
ax.set(xlabel="t", ylabel="value")
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Add the constraints $\xi_i \ge 0$. Derive the dual by hand, and explain why it is the same.
#    Then see what `ef.derive_dual` does with their multipliers.
# 2. Replace $\ge$ by $=$, which gives the least-squares machine. Which constraint of the dual
#    goes, and what does that do to the number of support vectors?
# 3. Derive the dual of `ef.MAP`. Where does the entropy come from?
