# %% [markdown]
# # 16. The softmax has maximum entropy
#
# Among all distributions that agree with the known facts, choose the one of greatest entropy. For
# a classifier, the facts are the features' observed sums:
#
# $$\max_p \; -\sum_{n, k} p_{nk} \log p_{nk} \quad \text{subject to} \quad
#   \sum_{n, k} p_{nk} \, \phi(x_n, k) = \sum_n \phi(x_n, t_n), \quad \sum_k p_{nk} = 1.$$
#
# **Claim.** The answer is the softmax $p_{nk} \propto \exp \langle w, \phi(x_n, k) \rangle$ of
# maximum likelihood, and its entropy is the least negative log-likelihood.
#
# Give the facts the multipliers $w$. The Lagrangian is greatest at that softmax, where its value is
# the negative log-likelihood of $w$. The two problems are each other's duals.
#
# One weight vector and a joint feature map $\phi(x, k)$ can tie classes together. Here there are
# three ordered grades, and $\phi(x, k) = (k x, k, k^2)$ gives them a single slope.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

rng = np.random.default_rng(0)
grades = np.arange(45) % 3
X = (1.5 * grades + rng.normal(size=45))[:, None]


def phi(X, k):
    return np.hstack([k * X, np.full_like(X, k), np.full_like(X, k**2)])


solution = ef.solve(ef.Problem(ef.MaxLikelihood(), X, grades, kernel=ef.JointFeatures(phi)))
scores = np.column_stack([phi(X, k) @ solution.theta for k in range(3)])
softmax = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)

assert np.allclose(solution.predict_proba(X), softmax)
assert np.array_equal(solution.predict(X), scores.argmax(axis=1))  # no need to normalise

# %% [markdown]
# We state the entropy problem in plain cvxpy. It has a free table of probabilities, and knows
# nothing of exponentials or weights.

# %%
p = cp.Variable((len(X), 3))
observed = sum(phi(X[grades == k], k).sum(axis=0) for k in range(3))
expected = sum(p[:, k] @ phi(X, k) for k in range(3))
entropy = cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [expected == observed, p.sum(axis=1) == 1])
entropy.solve(solver="CLARABEL")
print(f"greatest entropy {entropy.value:.5f}, least negative log-likelihood {solution.value:.5f}")

assert np.isclose(entropy.value, solution.value)
assert np.allclose(p.value, softmax, atol=1e-4)

# %% [markdown]
# Without inputs, the same principle gives an exponential family. A die whose mean is known to be
# 3.5 is fair. If its mean is 4.5, its probabilities rise in equal ratios.

# %%
faces = np.arange(1, 7)
fair, loaded = ef.max_entropy(faces, 3.5), ef.max_entropy(faces, 4.5)

assert np.allclose(fair.p, 1 / 6)
assert np.isclose(loaded.p @ faces, 4.5)
assert np.allclose(loaded.p[1:] / loaded.p[:-1], np.exp(loaded.theta))

# %%
x = np.linspace(X.min(), X.max(), 200)[:, None]
_, ax = plt.subplots(layout="constrained")
for k, marker in enumerate("os^"):
    ax.plot(x, solution.predict_proba(x)[:, k], color=f"C{k}")
    ax.plot(X, p.value[:, k], marker, color=f"C{k}", fillstyle="none", label=f"grade {k}")
ax.set(title="Maximum likelihood (curves) and maximum entropy (marks)", xlabel="x")
ax.set_ylabel("p(grade | x)")
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. `ef.Problem(ef.MaxLikelihood(), X, grades, intercept=True)` gives each class its own weights.
#    Write that as a joint feature map. Do the added facts raise the entropy or lower it?
# 2. Ask for a die whose mean is 6. A distribution with that mean exists, so why is there an error?
