# %% [markdown]
# # 6. Novelty detection and the nu-trick
#
# A point is novel if its density is below $p_0$. How far the others lie above $p_0$ does not
# matter, so we cut off each factor of the likelihood: $\min(p(x_i) / p_0, 1)$. Writing
# $p_0 = e^{\rho - g(w)}$ cancels the integral $g$, and with a normal prior we minimise
#
# $$\frac{\|w\|^2}{2 \sigma^2} + \sum_i \max(\rho - f(x_i), 0).$$
#
# That is `Novelty(rho, sigma2)`. A good $\rho$ is hard to guess, so `OneClass(nu)` makes it a
# variable, and minimises
#
# $$\frac{\|w\|^2}{2} - \rho + \frac{1}{\nu m} \sum_i \max(\rho - f(x_i), 0).$$
#
# **Claim.** At most a share $\nu$ of the $m$ points are novel, and at least a share $\nu$ are
# support vectors.
#
# The multipliers sum to 1, and none exceeds $1 / (\nu m)$. So it takes at least $\nu m$ of them to
# reach the sum, and at most $\nu m$ can be at the upper bound, as that of every novel point is.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

X, kernel = ef.read_data("moons").X[:100], ef.RBF(2)
m = len(X)

solutions = {}
for nu in (0.05, 0.2, 0.5):
    solution = solutions[nu] = ef.solve(ef.Problem(ef.OneClass(nu), X, kernel=kernel))
    is_novel = solution.predict(X) == -1
    print(f"novel {is_novel.mean():.2f} <= nu {nu:.2f} <= support {len(solution.support) / m:.2f}")

    assert is_novel.mean() <= nu <= len(solution.support) / m
    assert np.isclose(solution.dual_alpha.sum(), 1)
    assert np.allclose(solution.dual_alpha[is_novel], 1 / (nu * m))

# %% [markdown]
# Once $\rho$ is fixed at its optimum, the two objectives differ by a constant and the factor
# $\sigma^2 = 1 / (\nu m)$. So the one-class machine is the capped MAP estimate.

# %%
nu = 0.2
machine = solutions[nu]
capped = ef.solve(ef.Problem(ef.Novelty(rho=machine.rho, sigma2=1 / (nu * m)), X, kernel=kernel))

assert np.allclose(capped.decision_function(X), machine.decision_function(X))

# %%
ef.plot.regions(machine)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. What are the multipliers at $\nu = 1$? Which classical density estimate is $f$ then?
# 2. With `ef.RBF(50)`, how many points are novel, and how many of the other 100 moons points? What
#    does the claim promise about new data?
