# %% [markdown]
# # 4. The normal prior is a Gaussian process
#
# A random function is a Gaussian process if its values at any finite set of points are jointly
# normal. A mean and a covariance function then describe it completely.
#
# **Claim.** If $w \sim N(0, \sigma^2 I)$, the score
# $t(x, y) = w \cdot \phi(x, y)$ is a Gaussian process with mean 0 and covariance
#
# $$\sigma^2 \phi(x, y) \cdot \phi(x', y') = \sigma^2 k((x, y), (x', y')).$$
#
# Scores are linear in $w$, so they are jointly normal, and
# $E[w w^\top] = \sigma^2 I$ gives the covariance.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

sigma2, n_draws = 4, 20_000
x = np.linspace(-1, 1, 60)[:, None]


def worst_error(draws, covariance):
    """How far the draws' second moments are from `covariance`, in standard errors."""
    variances = covariance.diagonal()
    standard_error = np.sqrt((np.outer(variances, variances) + covariance**2) / len(draws))
    return np.max(np.abs(draws.T @ draws / len(draws) - covariance) / standard_error)


# %% [markdown]
# First we draw $w$ itself. The features $(1, \sqrt{2} x, x^2)$ have the kernel $(1 + x x')^2$.

# %%
thetas = np.random.default_rng(0).normal(scale=np.sqrt(sigma2), size=(n_draws, 3))
scores = thetas @ np.hstack([np.ones_like(x), np.sqrt(2) * x, x**2]).T

assert worst_error(scores, sigma2 * ef.Polynomial(2)(x)) < 5

# %% [markdown]
# An RBF kernel has infinitely many features, but its scores can be drawn from the covariance alone.
# The kernel may also depend on the label. This one says that "cat" and "lynx" score alike.

# %%
classes, likeness, rbf = ["cat", "lynx"], 0.9, ef.RBF(5)


def k(left, right):
    (A, label), (B, other) = left, right
    return rbf(A, B) * (1 if label == other else likeness)


draws = ef.topics.prior_draws(x, ef.JointKernel(k), sigma2=sigma2, n_draws=n_draws, classes=classes)
cat, lynx = draws[:, :, 0], draws[:, :, 1]
print(f"variance {cat.var():.2f}, correlation {np.corrcoef(cat.ravel(), lynx.ravel())[0, 1]:.2f}")

covariance = sigma2 * np.kron([[1, likeness], [likeness, 1]], rbf(x))
assert worst_error(np.hstack([cat, lynx]), covariance) < 5

# %%
_, ax = plt.subplots(layout="constrained")
ax.axhspan(-2 * sigma2**0.5, 2 * sigma2**0.5, color="0.92", label="two standard deviations")
for at in range(3):
    ax.plot(x, cat[at], "-", color=f"C{at}", label="cat" if at == 0 else None)
    ax.plot(x, lynx[at], "--", color=f"C{at}", label="lynx" if at == 0 else None)
ax.set(title="Three draws of the scores of two related labels", xlabel="x", ylabel="t(x, y)")
ax.set_ylim(-6.5, 6.5)
ax.legend(loc="upper center", ncols=3)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Only `cat - lynx` affects $p(y \mid x)$. Find its variance by hand, and check it on the draws.
# 2. Set `likeness` to 1.1 and read the error. For which values is `k` a covariance?
