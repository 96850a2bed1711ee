# %% [markdown]
# # 7. Which digits get confused?
#
# A probability of 0.4 for the right label may win or lose, depending on how the rest is shared.
# What decides is the odds ratio against the strongest rival:
#
# $$R(x, y) = \min_{y' \ne y} \frac{p(y \mid x)}{p(y' \mid x)}
#   = \min_{y' \ne y} \exp(w \cdot (\phi(x, y) - \phi(x, y'))).$$
#
# The log-partition function cancels, so $\log R$ is a difference of two scores: a margin.
#
# **Claim.** An image is misread exactly where $\log R \le 0$. Pairs of digits with low odds on
# the training images tend to be confused more often on new ones, and 1 and 8 most of all.
#
# The data are the UCI optical digits of E. Alpaydin and C. Kaynak, as 8 by 8 images. We train on
# every fourth one.

# %%
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

digits = ef.read_data("digits")
X, y = digits.X / 16, digits.y
train = np.arange(len(y)) % 4 == 0

problem = ef.Problem(ef.MAP(sigma2=1), X[train], y[train], intercept=True)
solution = ef.solve(problem)

log_R = solution.log_odds_ratio_at(X, y)
predicted = solution.predict(X)

assert np.allclose(log_R[train], solution.log_odds_ratio)
assert np.array_equal(log_R <= 0, predicted != y)

# %% [markdown]
# `solution.margins[i, rival]` is the log odds of a training image's label against one rival. We
# average it over the images of both digits of a pair, and count that pair's mistakes on new images.

# %%
against = np.array([solution.margins[y[train] == digit].mean(axis=0) for digit in range(10)])
log_odds = (against + against.T) / 2

misread = np.zeros((10, 10), dtype=int)
np.add.at(misread, (y[~train], predicted[~train]), 1)
mistakes = misread + misread.T

pairs = sorted(((a, b) for a in range(10) for b in range(a)), key=lambda pair: log_odds[pair])
for a, b in [*pairs[:3], (8, 0), (1, 0)]:
    print(f"{b} and {a}: mean log odds {log_odds[a, b]:.1f}, {mistakes[a, b]} new images confused")

low, middle, high = np.reshape([mistakes[pair] for pair in pairs], (3, 15)).sum(axis=1)
print(f"confusions in the pairs of low, middle and high odds: {low}, {middle}, {high}")

assert low > middle > high
assert pairs[0] == max(pairs, key=lambda pair: mistakes[pair]) == (8, 1)

# %% [markdown]
# The lecture's example is that 0 is nearer to 8 than to 1. The odds show that, although here
# neither pair is ever confused.

# %%
assert log_odds[8, 0] < log_odds[1, 0]
assert mistakes[8, 0] == mistakes[1, 0] == 0

# %%
_, ax = plt.subplots(figsize=(7, 6), layout="constrained")
image = ax.imshow(np.where(np.tri(10, k=-1), log_odds, np.nan), cmap="Oranges_r", vmin=2)
for a, b in pairs:
    ax.text(b, a, mistakes[a, b] or "", ha="center", va="center", fontsize=13)
ax.set(xticks=range(9), yticks=range(1, 10), xlim=(-0.5, 8.5), ylim=(9.5, 0.5))
ax.set(title=f"Confusions among {(~train).sum():,} new images", xlabel="digit", ylabel="digit")
plt.colorbar(image, label="mean log odds on the training images")
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Show the five images of least $\log R$ with `plt.imshow(X[i].reshape(8, 8))`. Can you read
#    them?
# 2. Find an image that is read correctly with $p(y \mid x) < 0.4$, and one that is misread with a
#    larger $p(y \mid x)$ than that image has. `solution.predict_proba(X)` gives the probabilities.
