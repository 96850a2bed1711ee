# %% [markdown]
# # 12. Grading an answer
#
# A class is set the soft margin with $C = 1/2$ on the five points of problem 9, and reports the
# multipliers to two decimals. Comparing with a model answer is not enough, since by problem 10
# there can be many. Multipliers are optimal exactly if, for some intercept,
#
# - they are feasible: $0 \le \alpha_i \le C$ and $\sum_i \alpha_i y_i = 0$;
# - under $w = \sum_i \alpha_i y_i x_i$, a point with $\alpha_i > 0$ has a margin of at most 1, and
#   a point with $\alpha_i < C$ has a margin of at least 1.
#
# **Claim.** The optimum is $\alpha = (1/2, 2/13, 9/26, 0, 0)$. Any other answer breaks one of these
# conditions, even if it is feasible and classifies every point correctly.
#
# The hard margin had $\alpha_1 = 13/18$, so now $\alpha_1$ stops at its upper bound, and
# $\alpha_2 + \alpha_3 = 1/2$. Points 2 and 3 stay on the margin, so $3 w_1 = 2 w_2$, which is
# $9 \alpha_2 = 4 \alpha_3$.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

X = np.array([[0, 0], [3, 0], [0, 2], [-1, -1], [3, 2]])
y = np.array([-1, 1, 1, -1, 1])
problem = ef.Problem(ef.SoftMargin(C=1 / 2), X, y, intercept=True)
solution = ef.solve(problem)

assert np.allclose(solution.dual_alpha, [1 / 2, 2 / 13, 9 / 26, 0, 0])

answers = {
    "rounded": [0.5, 0.15, 0.35, 0, 0],
    "hard margin": [0.72, 0.22, 0.5, 0, 0],
    "with signs": [-0.5, 0.15, 0.35, 0, 0],
    "even split": [0.5, 0.25, 0.25, 0, 0],
}
verdicts = {
    name: ef.verify(problem, dual_alpha=alpha, decimals=2) for name, alpha in answers.items()
}
for name, verdict in verdicts.items():
    print(f"{name}: {verdict.reason}")

assert [name for name, verdict in verdicts.items() if verdict.optimal] == ["rounded"]
assert verdicts["hard margin"].condition == "cap"
assert verdicts["with signs"].slips == ("signed",)

# %% [markdown]
# The even split is feasible, and its line makes no mistake. But a feasible answer that is not
# optimal has a dual value below the optimum. Under its $w = (3/4, 1/2)$, point 2 asks for
# $b = -5/4$ and point 3 for $b = 0$. The verdict takes $b = -5/8$, which misses both equally.

# %%
alpha = np.array(answers["even split"])
w, b = (alpha * y) @ X, verdicts["even split"].intercept

assert alpha @ y == 0
assert np.isclose(b, -5 / 8)
assert np.all(y * (X @ w + b) > 0)
assert alpha.sum() - w @ w / 2 < solution.value - 0.01

# %%
ax = ef.plot.regions(solution)
ax.axline((0, -b / w[1]), slope=-w[0] / w[1], color="crimson", linestyle="-.")
label_at = (0.1, -(b + 0.1 * w[0]) / w[1])
ax.annotate("even split", label_at, xytext=(6, 0), textcoords="offset points", color="crimson")
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Grade the rounded answer with `decimals=3`. Why does it fail?
# 2. Work out $w$ and $b$ in fractions, and grade them with `theta=` and `intercept=`. Then
#    flip the sign of $b$, and read the verdict's `slips`.
