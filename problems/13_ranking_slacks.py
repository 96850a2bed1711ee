# %% [markdown]
# # 13. A slack for every rival
#
# Let $M_{ir} = w \cdot (\phi(x_i, y_i) - \phi(x_i, r))$ be the margin of point $i$ over
# the rival label $r$. The soft margin pays for a point's worst rival alone. `Ranking` pays for
# each:
#
# $$\min \frac{\|w\|^2}{2} + C \sum_i \sum_{r \ne y_i} \xi_{ir} \quad \text{subject to} \quad
#   M_{ir} \ge 1 - \xi_{ir}, \quad \xi_{ir} \ge 0.$$
#
# **Claim.** A point's slacks sum to at least its ranking error, the number of rivals that score as
# high as its label. The soft margin's one slack promises no such thing. The price is that more
# multipliers may be positive.
#
# A rival that is not beaten has $M_{ir} \le 0$, so its slack is at least 1. In the dual, each
# $\alpha_{ir}$ has its own upper bound $C$, where under the soft margin a point's multipliers share
# one.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

y = np.arange(75) % 5
angles = 2 * np.pi * y / 5
centres = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
X = centres + 1.2 * np.random.default_rng(0).normal(size=centres.shape)
C = 1

ranking = ef.solve(ef.Problem(ef.Ranking(C), X, y))
soft = ef.solve(ef.Problem(ef.SoftMargin(C), X, y))


def ranking_errors(solution):
    scores = solution.decision_function(X)
    own = scores[np.arange(len(y)), y]
    return np.sum(scores >= own[:, None], axis=1) - 1  # the label is not its own rival


for solution in (ranking, soft):
    print(
        f"{solution.problem.objective}: {ranking_errors(solution).sum()} ranking errors, "
        f"total slack {solution.slacks.sum():.1f}, "
        f"{np.count_nonzero(solution.dual_alpha)} positive multipliers"
    )

# %%
assert np.all(ranking.slacks.sum(axis=1) >= ranking_errors(ranking))
assert np.any(soft.slacks < ranking_errors(soft))

assert ranking.dual_alpha.max() == C < ranking.dual_alpha.sum(axis=1).max()
assert np.isclose(soft.dual_alpha.sum(axis=1).max(), C)
assert np.count_nonzero(ranking.dual_alpha) > np.count_nonzero(soft.dual_alpha)

# %% [markdown]
# A sum of slacks is at least their maximum, so ranking's optimal value cannot be the lower one.

# %%
assert ranking.value >= soft.value

# %%
_, ax = plt.subplots(layout="constrained")
ax.fill_between([0, 4.3], [0, 4.3], color="0.9", label="less slack than errors")
ax.plot(ranking_errors(ranking) - 0.05, ranking.slacks.sum(axis=1), "o", label="Ranking")
ax.plot(ranking_errors(soft) + 0.05, soft.slacks, "x", label="SoftMargin")
ax.set(title="Only ranking's slacks bound each point's errors", xticks=range(5))
ax.set(xlabel="rivals that are not beaten", ylabel="the point's total slack")
ax.legend()
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Keep only classes 0 and 1, and solve both objectives. Why are the values now equal?
# 2. Reduce the noise from 1.2 to 0.2, and raise $C$ to 100. Which third objective do both solve?
#    Draw them with `ef.plot.regions`.
