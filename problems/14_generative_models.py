# %% [markdown]
# # 14. From Gaussian classes to the sigmoid
#
# A generative model fits $p(x \mid y)$ and $p(y)$. For two classes, Bayes' rule turns them into
#
# $$p(1 \mid x) = \frac{1}{1 + e^{-a(x)}}, \qquad
#   a(x) = \log \frac{p(x \mid 1) \, p(1)}{p(x \mid 0) \, p(0)}.$$
#
# **Claim.** If the classes are Gaussians with one covariance $\Sigma$, then $a$ is linear, with the
# weights $w = \Sigma^{-1} (\mu_1 - \mu_0)$. Logistic regression fits a posterior of the same
# form directly, and on the training data its conditional likelihood is at least as high.
#
# The term $x^\top \Sigma^{-1} x$ is the same in both exponents, so it cancels. Logistic regression
# searches all linear $a$, and the generative one is among them.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit
from scipy.stats import multivariate_normal

import expfam_cvx as ef

rng = np.random.default_rng(0)
y = np.arange(120) % 2
X = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], len(y)) + np.outer(y, [2, 0])

model = ef.topics.fit_generative(X, y)
covariance = model.covariances[0]
joint = model.priors * np.column_stack(
    [multivariate_normal(mean, covariance).pdf(X) for mean in model.means]
)
posterior = joint[:, 1] / joint.sum(axis=1)

assert np.allclose(model.theta, np.linalg.solve(covariance, model.means[1] - model.means[0]))
assert np.allclose(posterior, expit(X @ model.theta + model.intercept))

# %%
logistic = ef.solve(ef.Problem(ef.MaxLikelihood(), X, y, intercept=True))
fits = {"generative": model, "logistic": logistic}

losses = {}
for name, fit in fits.items():
    losses[name] = -np.log(fit.predict_proba(X)[np.arange(len(y)), y]).sum()
    print(f"{name:10}  w {fit.theta.round(2)}, negative log-likelihood {losses[name]:.3f}")

assert losses["logistic"] < losses["generative"]

# %%
grid = np.stack(np.meshgrid(np.linspace(-3.5, 5.5, 150), np.linspace(-3.5, 3.5, 150)), axis=-1)
_, ax = plt.subplots(layout="constrained")
for label, marker in enumerate("os"):
    ax.plot(*X[y == label].T, marker, markersize=4, label=f"class {label}")
    density = multivariate_normal(model.means[label], covariance).pdf(grid)
    ax.contour(grid[..., 0], grid[..., 1], density, 3, colors=f"C{label}", linewidths=0.7)
for (name, fit), dashes in zip(fits.items(), ["-", "--"], strict=True):
    start, slope = (-fit.intercept / fit.theta[0], 0), -fit.theta[0] / fit.theta[1]
    ax.axline(start, slope=slope, color="k", linestyle=dashes, label=f"{name} boundary")
ax.set(title="Two routes to a linear boundary", xlabel="feature 1", ylabel="feature 2")
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Add five points of class 1 at $(30, 0)$, far on their own side. Which boundary moves, and why?
# 2. With `shared_covariance=False`, what kind of function is $a$? Which kernel lets logistic
#    regression match it?
