# %% [markdown]
# # 8. The perceptron and Novikoff's bound
#
# The perceptron starts from $w = 0$ and goes through the points again and again. Wherever
# $y_i w \cdot x_i \le 0$, it adds $y_i x_i$ to $w$. A score of 0 must count as
# a mistake, or it would never start.
#
# **Claim.** If every $\|x_i\| \le r$, and some unit vector $u$ has
# $y_i x_i \cdot u \ge \gamma > 0$ for all points, there are at most $(r / \gamma)^2$
# mistakes, however many points there are.
#
# Each mistake adds at least $\gamma$ to $w \cdot u$, and at most $r^2$ to
# $\|w\|^2$. After $n$ of them, $n \gamma \le \|w\| \le r \sqrt{n}$.
#
# The best $\gamma$ is $1 / \|w^*\|$, where $w^*$ is the hard margin of problem 9. We
# clear ever narrower strips around a line through a cloud of points.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

cloud = np.random.default_rng(0).uniform(-1, 1, size=(200, 2))
side = cloud @ [0.6, 0.8]

runs = []
for strip in (0.4, 0.2, 0.1, 0.05, 0.02, 0.01):
    kept = np.abs(side) > strip
    X, y = cloud[kept], np.where(side[kept] > 0, 1, -1)
    run = ef.topics.fit_perceptron(X, y)
    runs.append(run)

    widest = ef.solve(ef.Problem(ef.HardMargin(), X, y))
    radius, gamma = np.linalg.norm(X, axis=1).max(), 1 / np.linalg.norm(widest.theta)
    print(f"margin {gamma:.3f}: {len(run.mistakes):2} mistakes, of at most {run.bound:.0f}")

    assert np.all(y * (X @ run.theta) > 0)
    assert np.allclose(run.theta, y[run.mistakes] @ X[run.mistakes])
    assert np.isclose(run.bound, (radius / gamma) ** 2)
    assert len(run.mistakes) <= run.bound

# %%
margins = [run.margin for run in runs]
_, ax = plt.subplots(layout="constrained")
ax.loglog(margins, [run.bound for run in runs], "s--", label="Novikoff's bound")
ax.loglog(margins, [len(run.mistakes) for run in runs], "o-", label="mistakes made")
ax.set(title="A thinner margin allows more mistakes", xlabel="margin γ", ylabel="mistakes")
ax.set_xlim(0.01, 1)
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. The bound can be met. Run the perceptron on the rows of `np.eye(10)`, with any labels of two
#    classes, and explain the count.
# 2. Run it on `ef.read_data("xor")` and read the warning. Then find a kernel with which it stops.
