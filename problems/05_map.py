# %% [markdown]
# # 5. The MAP estimate and the representer theorem
#
# Under the prior $\theta \sim N(0, \sigma^2 I)$, the mode of the posterior minimises
#
# $$\frac{\|\theta\|^2}{2 \sigma^2}
#   + \sum_i \big(g(\theta \mid x_i) - \langle \phi(x_i, y_i), \theta \rangle\big).$$
#
# For two classes take $y = \pm 1$ and $\phi(x, y) = y \phi(x) / 2$. With
# $f(x) = \langle \phi(x), \theta \rangle$, each term of the sum is $\log(1 + e^{-y_i f(x_i)})$.
#
# **Claim.** The optimum is a finite sum, $f = \sum_i \alpha_i k(x_i, \cdot)$, with
#
# $$\alpha_i = \sigma^2 y_i a_i, \qquad a_i = p(-y_i \mid x_i).$$
#
# This is what setting the gradient to zero says. The $\alpha_i$ are the *primal alphas*, and the
# $a_i$, which solve the dual, are the *dual alphas*. No probability is 0, so every row takes part.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

moons = ef.read_data("moons")
X, y = moons.X[:60], 2 * moons.y[:60] - 1
sigma2, kernel = 10, ef.RBF(1)

problem = ef.Problem(ef.MAP(sigma2), X, y, kernel=kernel)
solution = ef.solve(problem)
print(repr(solution))

# %%
alpha, K = solution.primal_alpha, kernel(X)
f = K @ alpha
a = 1 / (1 + np.exp(y * f))

assert np.allclose(solution.decision_function(X), f)
assert np.allclose(solution.dual_alpha, a)
assert np.allclose(alpha, sigma2 * y * a)
assert len(solution.support) == len(X)

# %% [markdown]
# The dual maximises $\sum_i H(a_i) - \sigma^2 \|\sum_i a_i y_i \phi(x_i)\|^2 / 2$, where $H$ is the
# entropy of a coin. Any dual value is at most any primal value, so two that meet prove the optimum.
# That is the proof in `solution.certificate`.

# %%
primal = alpha @ K @ alpha / (2 * sigma2) + np.log1p(np.exp(-y * f)).sum()
entropy = -(a * np.log(a) + (1 - a) * np.log(1 - a)).sum()
dual = entropy - sigma2 * (y * a) @ K @ (y * a) / 2
print(f"primal {primal:.10f}, dual {dual:.10f}")

assert np.allclose([primal, dual], solution.value, rtol=1e-9, atol=0)

# %%
ef.plot.probabilities(solution)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. `print(ef.compare(problem))` solves each statement of this problem on each solver. Which
#    statement is solved least accurately?
# 2. The lecture's $\phi(x, y) = y \phi(x)$ is `coding=[[-1], [1]]`. With that coding, which
#    `sigma2` gives the same probabilities as here?
