# %% [markdown]
# # 3. Conditional models and maximum likelihood
#
# To predict a label we need no model of $x$. Normalising over the labels alone gives
#
# $$p(y \mid x; w) = \exp(w \cdot \phi(x, y) - g(w \mid x)), \qquad
#   g(w \mid x) = \log \sum_y \exp(w \cdot \phi(x, y)).$$
#
# **Claim.** At the maximum of the likelihood, the observed features equal the expected ones:
#
# $$\sum_i \phi(x_i, y_i) = \sum_i \sum_y p(y \mid x_i; w) \, \phi(x_i, y).$$
#
# By problem 1, the right side is the gradient of $\sum_i g(w \mid x_i)$, so the difference of
# the two sides is the gradient of the log-likelihood.
#
# Here $\phi(x, y)$ holds $x$ in a block that belongs to class $y$, and an intercept adds the
# feature 1. The data are two measurements of wines from three cultivars.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

wine = ef.read_data("wine", features=["alcohol", "flavanoids"])
solution = ef.solve(ef.Problem(ef.MaxLikelihood(), wine.table, wine.y, intercept=True))

phi = np.column_stack([np.ones(len(wine.X)), wine.X])
observed = phi.T @ (wine.y[:, None] == solution.classes)
expected = phi.T @ solution.predict_proba(wine.X)
print("wines of each class:", observed[0], "expected:", expected[0].round(6))

assert np.allclose(observed, expected, rtol=1e-9, atol=0)

# %% [markdown]
# The maximum need not exist. All thirteen measurements separate the classes. Moving along the
# separating direction then raises every point's probability, towards a 1 that it never reaches.
# `solve` refuses such a problem, and gives the direction as its proof.

# %%
whole = ef.read_data("wine", standardize=True)
try:
    ef.solve(ef.Problem(ef.MaxLikelihood(), whole.X, whole.y))
except ef.NoOptimumError as error:
    print(error)
    scores = whole.X @ error.direction
else:
    raise AssertionError("Separable data have no maximum-likelihood estimate.")

assert np.array_equal(solution.classes[scores.argmax(axis=1)], whole.y)

# %%
ef.plot.probabilities(solution)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Solve the first problem without the intercept. Which row of `observed` no longer matches?
# 2. Solve the second with `ef.MAP(sigma2)` for `sigma2` of 1, 100 and 10,000. How does the length
#    of `theta` grow?
