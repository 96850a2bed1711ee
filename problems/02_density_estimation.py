# %% [markdown]
# # 2. A kernel makes the family universal
#
# Given a sample, we choose $\theta$ to minimise
#
# $$\sum_i \big(g(\theta) - \langle \phi(x_i), \theta \rangle\big)
#   + \frac{\|\theta\|^2}{2 \sigma^2}.$$
#
# **Claim.** With a fixed, short $\phi$, more data cannot mend a wrong shape. With the features of
# an RBF kernel, the estimate approaches a continuous density of any shape.
#
# On a bounded domain, the kernel's functions $f = \langle \phi, \theta \rangle$ come within any
# $\epsilon$ of $\log p$, if $p$ is positive. Then $\int e^f$ lies between $e^{-\epsilon}$ and
# $e^\epsilon$, so normalising $f$ adds an error of at most another $\epsilon$.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

import expfam_cvx as ef

rng = np.random.default_rng(0)
sample = rng.choice([-1.5, 1.5], 2000) + 0.6 * rng.normal(size=2000)
line = ef.topics.Domain.box(-10, 10, n_nodes=150)


def truth(x):
    return (norm.pdf(x, -1.5, 0.6) + norm.pdf(x, 1.5, 0.6)) / 2


def error(density):
    """The total variation distance from the true density."""
    return line.weights @ np.abs(density.pdf(line.points) - truth(line.points[:, 0])) / 2


# %% [markdown]
# The statistics $(x, x^2)$ give the normal family. Without a prior, the gradient vanishes where the
# model has the sample's moments, so the fit is the normal with the sample's mean and variance.

# %%
errors = {}
for m in (50, 2000):
    x = sample[:m]
    normal = ef.topics.fit_density(x, statistics=lambda X: np.hstack([X, X**2]), domain=line)
    universal = ef.topics.fit_density(x, kernel=ef.RBF(0.5), sigma2=10, domain=line)
    errors[m] = {"normal": error(normal), "kernel": error(universal)}
    print(f"{m:4} points: error {error(normal):.3f} (normal), {error(universal):.3f} (kernel)")

assert np.allclose(normal.theta, np.array([sample.mean(), -1 / 2]) / sample.var())
assert errors[2000]["normal"] > 0.3
assert errors[2000]["kernel"] < min(0.05, errors[50]["kernel"] / 2)

# %%
x = np.linspace(-5, 5, 400)
_, ax = plt.subplots(layout="constrained")
ax.fill_between(x, truth(x), color="0.85", label="true density")
ax.plot(x, universal.pdf(x), label="RBF kernel")
ax.plot(x, normal.pdf(x), "--", label="statistics x and x²")
ax.set(title="Two families, fitted to 2,000 points", xlabel="x", ylabel="p(x)", ylim=(0, 0.45))
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Add $x^3$ and $x^4$ to the statistics. Why does that allow two peaks, and how near does it get?
# 2. Fit the kernel to 50 points with `sigma2` of 0.01 and of 1000, and draw each fit with
#    `ef.plot.density`. To which density does the estimate tend as `sigma2` goes to 0?
