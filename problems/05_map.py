# %% [markdown]
# # 5. The MAP estimate and the representer theorem
#
# Under the prior $w \sim N(0, \sigma^2 I)$, the mode of the posterior minimises
#
# $$\frac{\|w\|^2}{2 \sigma^2}
#   + \sum_i \big(g(w \mid x_i) - w \cdot \phi(x_i, y_i)\big).$$
#
# For two classes take $y = \pm 1$ and $\phi(x, y) = y \phi(x) / 2$. With
# $f(x) = w \cdot \phi(x)$, each term of the sum is $\log(1 + e^{-y_i f(x_i)})$.
#
# **Claim.** The optimum is a finite sum, $f = \sum_i \beta_i k(x_i, \cdot)$, with
#
# $$\beta_i = \sigma^2 y_i \alpha_i, \qquad \alpha_i = p(-y_i \mid x_i).$$
#
# This is what setting the gradient to zero says. The $\beta_i$ are the *coefficients*, and the
# $\alpha_i$, which solve the dual, are the *multipliers*. No probability is 0, so every point takes
# part.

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
beta, K = solution.primal_alpha, kernel(X)
f = K @ beta
alpha = 1 / (1 + np.exp(y * f))

assert np.allclose(solution.decision_function(X), f)
assert np.allclose(solution.dual_alpha, alpha)
assert np.allclose(beta, sigma2 * y * alpha)
assert len(solution.support) == len(X)

# %% [markdown]
# The dual maximises $\sum_i H(\alpha_i) - \sigma^2 \|\sum_i \alpha_i y_i \phi(x_i)\|^2 / 2$, where
# $H$ is the entropy of a coin. Any dual value is at most any primal value, so two that meet prove
# the optimum. That is the proof in `solution.certificate`.

# %%
primal = beta @ K @ beta / (2 * sigma2) + np.log1p(np.exp(-y * f)).sum()
entropy = -(alpha * np.log(alpha) + (1 - alpha) * np.log(1 - alpha)).sum()
dual = entropy - sigma2 * (y * alpha) @ K @ (y * alpha) / 2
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
