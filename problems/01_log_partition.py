# %% [markdown]
# # 1. The log-partition function
#
# An exponential family has the densities
#
# $$p(x; \theta) = \exp(\langle \phi(x), \theta \rangle - g(\theta)), \qquad
#   g(\theta) = \log \int \exp \langle \phi(x), \theta \rangle \, dx.$$
#
# **Claim.** The gradient of $g$ is the mean of $\phi(x)$, and its Hessian is the covariance.
# A covariance is positive semidefinite, so $g$ is convex.
#
# Differentiating the logarithm divides by the integral, and differentiating the exponential brings
# down $\phi(x)$. What is left is $\int \phi(x) \, p(x; \theta) \, dx$. The second derivative
# follows in the same way.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

# %% [markdown]
# For a die with $\phi(x) = x$, the integral is a sum over six faces. We take the derivatives of
# $g$ by finite differences, and the moments from the probabilities.

# %%
faces = np.arange(1, 7)
theta, step = 0.3, 1e-4
below, die, above = (ef.topics.log_partition(faces, t) for t in theta + step * np.arange(-1, 2))

slope = (above.value - below.value) / (2 * step)
curvature = (above.value - 2 * die.value + below.value) / step**2
mean = die.p @ faces
variance = die.p @ (faces - mean) ** 2
print(f"slope {slope:.5f}, mean {mean:.5f}")
print(f"curvature {curvature:.5f}, variance {variance:.5f}")

assert np.isclose(slope, mean)
assert np.isclose(curvature, variance)

# %% [markdown]
# With $\phi(x) = (x, x^2)$ and $\theta = (\mu / s^2, -1 / (2 s^2))$, the family is the normal
# distribution, for which $g = \mu^2 / (2 s^2) + \log \sqrt{2 \pi s^2}$. A `Domain` holds the points
# and weights of a quadrature rule.

# %%
mu, s = 1, 2
line = ef.topics.Domain.box(-20, 20)
features = np.hstack([line.points, line.points**2])
normal = ef.topics.log_partition(features, [mu / s**2, -1 / (2 * s**2)], weights=line.weights)

assert np.isclose(normal.value, mu**2 / (2 * s**2) + np.log(2 * np.pi * s**2) / 2)
assert np.allclose(normal.gradient, [mu, mu**2 + s**2])
assert np.allclose(normal.hessian[0], [s**2, 2 * mu * s**2])

# %%
thetas = np.linspace(-2, 2, 101)
_, ax = plt.subplots(layout="constrained")
ax.plot(thetas, [ef.topics.log_partition(faces, t).value for t in thetas], "k", label="g(θ)")
for t, dashes in [(-1, ":"), (0, "--"), (1, "-.")]:
    g = ef.topics.log_partition(faces, t)
    tangent = g.value + g.gradient[0] * (thetas - t)
    (drawn,) = ax.plot(thetas, tangent, dashes, label=f"tangent at {t}: mean {g.gradient[0]:.2f}")
    ax.plot(t, g.value, "o", color=drawn.get_color())
ax.set(title="The slope of g is the mean of the die", xlabel="θ", ylabel="g(θ)", ylim=(-4, 13))
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. To which slopes does the curve tend on the far left and the far right? What is the die like
#    there?
# 2. The Poisson family has $\phi(x) = x$ on $0, 1, 2, \dots$ and the base measure $1 / x!$. Pass
#    that as `weights` for $x \le 20$, and check that $g(\theta) = e^\theta$ at $\theta = 0.5$.
