# %% [markdown]
# # 17. Structured labels: a chain conditional random field
#
# Let the label be a whole sequence $y = (y_1, \dots, y_T)$, with the score
#
# $$\sum_t w_{y_t} \cdot x_t + \sum_{t > 1} A_{y_{t-1}, y_t}.$$
#
# This is still a conditional exponential family, but $g(w \mid x)$ sums over $k^T$ labellings.
#
# **Claim.** That sum takes only $T k^2$ steps, and so does finding the best labelling. Where
# neighbouring labels tend to agree, the chain beats labelling each token alone.
#
# Let $F_t(y)$ be the log-sum-exp of the scores of all beginnings that end in $y$ at token $t$. Then
#
# $$F_t(y) = w_y \cdot x_t + \log \sum_{y'} \exp(F_{t-1}(y') + A_{y', y}),$$
#
# and $g$ is the log-sum-exp of $F_T$. With a maximum in its place, this is Viterbi's recursion.

# %%
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import logsumexp

import expfam_cvx as ef

rng = np.random.default_rng(0)


def noisy_switch(length):
    """A state that flips one time in ten, and its features: a noisy reading and a constant."""
    states = (rng.integers(2) + np.cumsum(rng.random(length) < 0.1)) % 2
    return np.column_stack([2 * states - 1 + rng.normal(size=length), np.ones(length)]), states


sequences, labels = zip(*(noisy_switch(15) for _ in range(10)), strict=True)
crf = ef.topics.fit_crf(sequences, labels, sigma2=10)

# %% [markdown]
# Ten tokens have 1,024 labellings, which are few enough to list.

# %%
short, _ = noisy_switch(10)
every = np.array(list(product([0, 1], repeat=10)))
scores = (short @ crf.theta)[np.arange(10), every].sum(axis=1)
scores += crf.transitions[every[:, :-1], every[:, 1:]].sum(axis=1)
g = logsumexp(scores)

assert np.isclose(crf.log_partition([short])[0], g)
assert np.allclose(crf.marginals([short])[0][:, 1], np.exp(scores - g) @ every)
assert np.array_equal(crf.predict([short])[0], every[scores.argmax()])

# %% [markdown]
# A new sequence of 2,000 tokens has too many to list, and is no harder for the recursion.

# %%
readings, states = noisy_switch(2000)
alone = ef.solve(ef.Problem(ef.MAP(sigma2=10), np.vstack(sequences), np.concatenate(labels)))
chain_error = np.mean(crf.predict([readings])[0] != states)
alone_error = np.mean(alone.predict(readings) != states)
print(f"wrong tokens: {chain_error:.1%} with the chain, {alone_error:.1%} one at a time")

assert chain_error < 0.75 * alone_error

# %%
shown = slice(80)
_, ax = plt.subplots(figsize=(9, 4), layout="constrained")
ax.fill_between(np.arange(80), states[shown], step="mid", color="0.88", label="the state is 1")
ax.plot(crf.marginals([readings])[0][shown, 1], label="chain")
ax.plot(alone.predict_proba(readings)[shown, 1], ".", label="each token alone")
ax.set(title="Neighbours outvote a noisy reading", xlabel="token", ylabel="p(state 1 | readings)")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Write the recursion for $F_t$ in four lines, and check it against `g`.
# 2. Let the state flip one time in two, and then nine times in ten. What becomes of
#    `crf.transitions`, and of the chain's lead?
