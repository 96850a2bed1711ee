# %% [markdown]
# # 15. Logistic regression: one equation, three methods
#
# With targets $t_n \in \{0, 1\}$, predictions $y_n = 1 / (1 + e^{-\langle w, \phi_n \rangle})$ and
# a Gaussian prior of precision $\alpha$, the MAP estimate minimises
#
# $$-\sum_n \big(t_n \log y_n + (1 - t_n) \log(1 - y_n)\big) + \frac{\alpha}{2} \|w\|^2.$$
#
# This lecture's $w$ is our `theta`, and its $\alpha$ is `1 / sigma2`, not a multiplier. Its prior
# covers the intercept $w_0$, so the constant goes into the kernel.
#
# **Claim.** Logistic and linear regression both solve
#
# $$\sum_n (t_n - y_n) \, \phi_n = \alpha w,$$
#
# and differ only in how $y_n$ depends on $w$. Both losses have the derivative $y_n - t_n$ with
# respect to the score, because the sigmoid's derivative $y_n (1 - y_n)$ cancels the logarithms'.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

columns = ["mean radius", "mean texture", "mean smoothness"]
cancer = ef.read_data("breast-cancer", features=columns, standardize=True)
X, t = cancer.X[::3], (cancer.y[::3] == "malignant").astype(int)
alpha, kernel = 0.5, ef.Linear() + ef.Constant(1)
phi = np.column_stack([X, np.ones(len(X))])

problem = ef.Problem(ef.MAP(sigma2=1 / alpha), X, t, kernel=kernel)
logistic = ef.solve(problem)
linear = ef.topics.fit_regression(X, t, kernel=kernel, sigma2=1 / alpha)

assert np.allclose((t - logistic.predict_proba(X)[:, 1]) @ phi, alpha * logistic.theta)
assert np.allclose((t - linear.predict(X)) @ phi, alpha * linear.theta)

# %% [markdown]
# For linear regression the equation is linear in $w$. For logistic regression it has to be solved
# by iteration. Newton's method uses the Hessian, and near the optimum doubles its correct digits at
# each step. L-BFGS estimates the curvature from past gradients. Stochastic gradient descent has the
# cheapest steps, and an iteration of it is here one pass over the points.

# %%
runs = [ef.topics.trace(problem, name, max_iterations=20) for name in ("sgd", "lbfgs", "newton")]
for run in runs:
    print(f"{run.method:6}  {run.distance[-1]:.0e} away after {len(run.distance) - 1} iterations")

sgd, lbfgs, newton = (run.distance for run in runs)
assert newton[:10].min() < 1e-9
assert lbfgs[-1] < 1e-4 < sgd[-1] < sgd[0] / 5

# %%
ef.plot.traces(runs)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Write Newton's method in five lines, with the Hessian
#    $\sum_n y_n (1 - y_n) \phi_n \phi_n^\top + \alpha I$. Compare its distances with `newton`.
# 2. Read the data without standardising. Which method suffers most, and which least?
