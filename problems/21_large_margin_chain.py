# %% [markdown]
# # 21. A large-margin chain, by a list and by a recursion
#
# Give a labelling $y = (y_1, \dots, y_T)$ of a sequence the score
#
# $$s(y) = \sum_t f(x_t, y_t) + \sum_{t > 1} A_{y_{t-1}, y_t}.$$
#
# Taskar, Guestrin and Koller ("Max-margin Markov networks", 2003) ask that the true labelling
# $y^i$ of sequence $i$ lead every other by their number of differences $\Delta$:
#
# $$\min \frac{\|w\|^2 + \|A\|^2}{2} + \sum_i \xi_i \quad \text{subject to} \quad
#   s(y^i) + \xi_i \ge s(y) + \Delta(y^i, y) \text{ for every } y.$$
#
# With $k$ labels that is $k^T$ constraints for each sequence: "if $|\mathcal{Y}|$ is large we are
# in trouble".
#
# **Claim.** About $T k^2$ constraints have the same optimum. Both programs are sparse. The list's
# multipliers are a distribution over labellings, and the recursion's are its marginals.

# %%
from itertools import product

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

n, T, k = 8, 5, 3
rng = np.random.default_rng(0)
states = (rng.integers(k, size=(n, 1)) + np.cumsum(rng.random((n, T)) < 0.3, axis=1)) % k
readings = states + 0.6 * rng.normal(size=(n, T))
every = np.array(list(product(range(k), repeat=T)))

# %% [markdown]
# Each token is a row of the data, and `extra` says which sequence it belongs to. The two statements
# share all but their constraints. A token's *gain* is its score, plus 1 for a wrong label.


# %%
def chain(model):
    tokens = np.argsort(model.extra["sequence"], kind="stable").reshape(-1, T)
    y = model.labels[tokens]
    A = cp.Variable((k, k), name="transitions")
    xi = cp.Variable(len(tokens), name="xi")
    gains = [model.scores[tokens[:, t]] + 1 - np.eye(k)[y[:, t]] for t in range(T)]
    true_score = cp.sum(model.scores[tokens, y], axis=1) + cp.sum(A[y[:, :-1], y[:, 1:]], axis=1)
    cost = (model.squared_norm + cp.sum_squares(A)) / 2 + cp.sum(xi)
    return cost, (true_score + xi)[:, None], gains, A


def by_list(model):
    cost, ceiling, gains, A = chain(model)
    at_tokens = sum(gains[t][:, every[:, t]] for t in range(T))
    at_steps = cp.sum(A[every[:, :-1], every[:, 1:]], axis=1)[None, :]
    return ef.Program(minimize=cost, subject_to={"labellings": ceiling >= at_tokens + at_steps})


# %% [markdown]
# Only the greatest right-hand side matters, and Viterbi's recursion finds it. If $V_t(b)$ is the
# most that a beginning can gain which has the label $b$ at token $t$, then
#
# $$V_t(b) = \max_a \big(V_{t-1}(a) + A_{a, b}\big) + \text{gain}_t(b).$$
#
# A maximum is at least each of its terms, and those are linear constraints. They let $V$ be too
# high, but that could only raise $\xi$.


# %%
def by_recursion(model):
    cost, ceiling, gains, A = chain(model)
    best = gains[0]
    limits = {}
    for t in range(1, T):
        V = cp.Variable(best.shape, name=f"V{t}")
        limits[f"step {t}"] = (V - gains[t])[:, None, :] >= best[:, :, None] + A[None, :, :]
        best = V
    return ef.Program(minimize=cost, subject_to=limits | {"end": ceiling >= best})


X = readings.reshape(-1, 1)
extra = {"sequence": np.arange(n).repeat(T)}
listed = ef.solve(ef.Problem(by_list, X, states.ravel(), kernel=ef.RBF(1), extra=extra))
recursive = ef.solve(ef.Problem(by_recursion, X, states.ravel(), kernel=ef.RBF(1), extra=extra))

for name, solution in [("list", listed), ("recursion", recursive)]:
    a = np.concatenate(list(solution.multipliers.values()), axis=None)
    print(f"{name}: value {solution.value:.9f}, {np.sum(a != 0)} of {a.size:,} multipliers used")
    assert solution.certificate.status == "certified"
    assert a.size == (n * k**T if name == "list" else n * ((T - 1) * k**2 + k))
    assert np.sum(a != 0) == np.sum(a > 1e-6) < a.size / 3

assert np.isclose(listed.value, recursive.value, rtol=1e-9)
assert np.allclose(listed.variables["transitions"], recursive.variables["transitions"])

# %% [markdown]
# The Lagrangian's slope in $\xi_i$ is zero, so a sequence's multipliers in the list sum to 1. Its
# slope in $V_t(b)$ is zero too, so in the recursion what flows into a label flows out again. Add up
# the labellings that step from $a$ to $b$, and you have such a flow.
#
# Neither need be unique, so we ask `sparsity`. Here the recursion's multipliers are unique, so
# they must equal those sums. The list's are not: two labellings that meet at a token can swap their
# endings, and no step's marginal changes.

# %%
p = listed.multipliers["labellings"]
assert np.allclose(p.sum(axis=1), 1)

is_label = np.eye(k)[every]
for t in range(1, T):
    marginals = np.einsum("iy,ya,yb->iab", p, is_label[:, t - 1], is_label[:, t])
    assert ef.sparsity(recursive, of=f"step {t}").unique
    assert np.allclose(recursive.multipliers[f"step {t}"], marginals)

found = ef.sparsity(listed, of="labellings")
always = np.sum(found.alpha_min > 0)
sometimes = np.sum(found.alpha_max > 0)
print(f"the list uses {always} labellings in every optimum, and {sometimes} in some")

assert not found.unique
assert always <= np.count_nonzero(p) <= sometimes < p.size / 50

# %%
i = np.count_nonzero(p, axis=1).argmax()
used = np.flatnonzero(p[i])
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
for offset, y in zip(np.linspace(-0.12, 0.12, len(used)), used, strict=True):
    name = "".join(map(str, every[y]))
    left.plot(every[y] + offset, linewidth=1 + 10 * p[i, y], label=f"{name}: {p[i, y]:.3f}")
for t, a, b in product(range(1, T), range(k), range(k)):
    flow = recursive.multipliers[f"step {t}"][i, a, b]
    grey = "0.3" if flow else "0.88"
    right.plot([t - 1, t], [a, b], color=grey, linewidth=1 + 10 * flow, zorder=1 + flow)
for ax in (left, right):
    truth = ax.scatter(range(T), states[i], 90, "white", edgecolors="black", zorder=3)
    ax.set(xlabel="token", xticks=range(T), yticks=range(k))
truth.set_label("true label")
left.set(ylabel="label", title=f"The list uses {len(used)} of one sequence's {k**T} labellings")
right.set(title="Added up, they are the recursion's multipliers")
figure.legend(loc="outside lower center", ncols=len(used) + 1, frameon=False)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Solve `by_recursion` alone with $T = 30$, without making `every`. How long would the list be?
# 2. Turn the recursion's multipliers into a Markov chain, and so into a distribution over
#    labellings. Show that it is an optimum of the list's dual. Is it as sparse as `p`?
# 3. `predict` is refused, since it would leave out $A$. Give the `Program` `decision=model.at`, so
#    that `decision_function` has the tokens' scores, and label a new sequence by the recursion.
# 4. Put `cp.log_sum_exp` in place of the maximum, and drop $\Delta$. Show that this is the random
#    field of problem 17, under a kernel. What becomes of the zeros?
