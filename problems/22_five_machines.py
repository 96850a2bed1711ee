# %% [markdown]
# # 22. Five machines from the literature
#
# Many papers change the soft margin in one place. They ask something of $f$ at points without a
# label, or add a second function, or make a constant a variable.
#
# **Claim.** Each of these five primals takes a few lines, as its paper states it. Its optimum is
# certified, and agrees with a theorem or a dual that is worked out apart from it.

# %%
import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

rng = np.random.default_rng(0)
C = 3


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def solved(statement, X, y, kernel, **options):
    solution = ef.solve(ef.Problem(statement, X, y, kernel=kernel, intercept=True, **options))
    assert solution.certificate.status == "certified"
    return solution


def soft_margin(K, y):
    """The optimal value of the ordinary machine, on a Gram matrix."""
    return ef.solve(
        ef.Problem(ef.SoftMargin(C), K, y, kernel=ef.Precomputed(), intercept=True)
    ).value


# %% [markdown]
# ## The Laplacian SVM
#
# Belkin, Niyogi and Sindhwani, "Manifold regularization" (2006). Two points have a label and 98
# have none. The term $f^\top L f$ asks $f$ to change little between neighbours, and `model.at`
# gives $f$ at them all.
#
# *Check.* It is the soft margin under the kernel $K - K (I + L K)^{-1} L K$: Sindhwani, Niyogi and
# Belkin, "Beyond the point cloud" (2005).

# %%
angles = np.linspace(0, np.pi, 50)
arc = np.column_stack([np.cos(angles) - 0.5, np.sin(angles) - 0.2])
moons = np.vstack([arc, -arc]) + 0.06 * rng.normal(size=(100, 2))
known = [42, 92]
first, second = np.nonzero(np.triu(np.linalg.norm(moons[:, None] - moons, axis=2) < 0.3, 1))
differences = 3 * (np.eye(100)[first] - np.eye(100)[second])


def laplacian(model):
    roughness = cp.sum_squares(differences @ model.at(moons))
    return ef.Program(minimize=(model.squared_norm + roughness) / 2 + C * hinge(model.margins))


manifold = solved(laplacian, moons[known], [-1, 1], ef.RBF(3))

K = ef.RBF(3)(moons)
L = differences.T @ differences
deformed = (K - K @ np.linalg.solve(np.eye(100) + L @ K, L @ K))[np.ix_(known, known)]
assert np.isclose(manifold.value, soft_margin((deformed + deformed.T) / 2, [-1, 1]))
assert np.array_equal(manifold.predict(moons), np.repeat([-1, 1], 50))
print("Laplacian SVM: 2 labels classify all 100 points")

# %% [markdown]
# ## Multiple kernels
#
# Bach, Lanckriet and Jordan, "Multiple kernel learning, conic duality, and the SMO algorithm"
# (2004). The score is a sum of functions, and the penalty $(\sum_j d_j \|f_j\|)^2 / 2$ drops whole
# kernels, as the 1-norm drops features. Here are a straight, a smooth and a dearer, spiky one.
#
# *Check.* It is the soft margin under $\sum_j \eta_j k_j / d_j^2$, where $\eta_j$ is function $j$'s
# share of that sum. See also Rakotomamonjy, Bach, Canu and Grandvalet, "SimpleMKL" (2008).

# %%
square = rng.uniform([-2, -1.5], [2, 1.5], size=(70, 2))
sides = np.sign(square[:, 1] - 0.3 * square[:, 0] - 0.7 * np.sin(2.5 * square[:, 0]))
kernels = [ef.Linear(), ef.RBF(1), ef.RBF(100)]
d = np.array([1, 1, 3])


def multiple_kernels(model):
    parts = [model, *map(model.function, kernels[1:])]
    loss = hinge(cp.multiply(model.y, sum(g.f for g in parts)))
    return ef.Program(
        minimize=cp.square(d @ cp.hstack([g.norm for g in parts])) / 2 + C * loss,
        decision=lambda Z: sum(g.at(Z) for g in parts),
    )


mixture = solved(multiple_kernels, square, sides, kernels[0])

paid = d * [g.norm for g in mixture.functions]
shares = paid / paid.sum()
mixed = np.tensordot(shares / d**2, [kernel(square) for kernel in kernels], 1)
assert np.isclose(mixture.value, soft_margin(mixed, sides))
assert list(shares > 0) == [True, True, False]
print("multiple kernels: their shares are", shares.round(3))

# %% [markdown]
# ## SVM+
#
# Vapnik and Vashist, "A new learning paradigm: learning using privileged information" (2009). A
# teacher knows how blurred each training point is, which nobody will know of a new one. The slacks
# are a second function, of that knowledge alone.
#
# *Check.* The named constraints' multipliers $\alpha$ and $\beta$ are feasible in the paper's dual,
# and there they reach the same value. With $\delta = \alpha + \beta - C$, that dual is
#
# $$\max \sum_i \alpha_i - \frac{1}{2} \sum_{i, j} \alpha_i \alpha_j y_i y_j K_{ij}
#   - \frac{1}{2} \delta^\top K^* \delta
#   \quad \text{subject to} \quad \alpha, \beta \ge 0,
#   \; \sum_i \alpha_i y_i = \sum_i \delta_i = 0.$$

# %%
y = np.resize([-1, 1], 60)
blur = rng.uniform(size=(60, 1)) ** 2
blurred = np.outer(y, [0.5, 0.3]) + np.outer(rng.uniform(-1, 1, 60), [-0.55, 0.85])
blurred += 1.1 * blur * rng.normal(size=(60, 2))


def svm_plus(model):
    slack = model.function(ef.RBF(3), model.extra["blur"], intercept=True)
    return ef.Program(
        minimize=(model.squared_norm + slack.squared_norm) / 2 + C * cp.sum(slack.f),
        subject_to={"alpha": cp.multiply(model.y, model.f) >= 1 - slack.f, "beta": slack.f >= 0},
    )


taught = solved(svm_plus, blurred, y, ef.Linear(), extra={"blur": blur})

alpha = taught.multipliers["alpha"]
beta = taught.multipliers["beta"]
delta = alpha + beta - C
dual = alpha.sum() - np.sum(((alpha * y) @ blurred) ** 2) / 2 - delta @ ef.RBF(3)(blur) @ delta / 2
assert min(alpha.min(), beta.min()) >= 0
assert np.allclose([alpha @ y, delta.sum()], 0)
assert np.isclose(taught.value, dual)
print(f"SVM+: primal {taught.value:.9f}, dual {dual:.9f}")

# %% [markdown]
# ## $\nu$-regression
#
# Schölkopf, Smola, Williamson and Bartlett, "New support vector algorithms" (2000). The tube's
# half-width $\epsilon$ is a variable, and comes back under its name.
#
# *Check.* At most the share $\nu$ of the points is outside the tube, and at least that share are
# support vectors. Told this $\epsilon$, the ordinary tube finds the same function.

# %%
x = np.sort(rng.uniform(-3, 3, size=(80, 1)), axis=0)
wave = np.sinc(x[:, 0]) + 0.12 * rng.normal(size=80)
nu = 0.2


def nu_regression(model):
    epsilon = cp.Variable(name="epsilon", nonneg=True)
    outside = cp.sum(cp.pos(cp.abs(model.targets - model.f) - epsilon))
    return ef.Program(minimize=model.squared_norm / 2 + nu * model.n_samples * epsilon + outside)


tube = solved(nu_regression, x, wave, ef.RBF(1))

epsilon = float(tube.variables["epsilon"])
is_outside = np.abs(wave - tube.predict(x)) > epsilon + 1e-9
told = ef.solve(ef.Problem(ef.EpsilonTube(1, epsilon), x, wave, kernel=ef.RBF(1), intercept=True))
assert is_outside.sum() <= nu * 80 <= len(tube.support)
assert np.allclose(tube.predict(x), told.predict(x))
print(f"nu-regression: {is_outside.sum()} outside <= {nu * 80:g} <= {len(tube.support)} in support")

# %% [markdown]
# ## Monotone quantiles
#
# Takeuchi, Le, Sears and Smola, "Nonparametric quantile estimation" (2006). The pinball loss finds
# the curve with the share $\tau$ of the points below it. They keep a growth curve from falling by
# its derivative at chosen points, and here its differences along a grid do that.
#
# *Check.* Their quantile property: at most the share $\tau$ is below the curve, and at most
# $1 - \tau$ above. Without the constraint, the curve does fall.

# %%
growth = np.tanh(2 * x[:, 0] - 1) + 0.45 * rng.normal(size=80)
grid = np.linspace(-3, 3, 61)[:, None]


def quantile(tau, rising=True):
    def quantiles(model):
        residuals = model.targets - model.f
        pinball = cp.sum(cp.maximum(tau * residuals, (tau - 1) * residuals))
        limits = {"rising": cp.diff(model.at(grid)) >= 0} if rising else {}
        return ef.Program(minimize=model.squared_norm / 2 + C * pinball, subject_to=limits)

    return solved(quantiles, x, growth, ef.RBF(1))


curves = {tau: quantile(tau) for tau in (0.1, 0.5, 0.9)}
free = quantile(0.5, rising=False)

for tau, curve in curves.items():
    residuals = growth - curve.predict(x)
    assert np.sum(residuals < -1e-9) <= tau * 80 <= np.sum(residuals < 1e-9)
    assert np.diff(curve.predict(grid)).min() > -1e-9
    print(f"quantile {tau}: {np.mean(residuals < -1e-9):.1%} of the points are below")
assert np.diff(free.predict(grid)).min() < -0.01

# %%
BLUE = "#2a6fb0"
ORANGE = "#d9731a"
GREY = "#595959"
_, axes = plt.subplot_mosaic("AABBCC;DDDEEE", figsize=(13, 7.6), layout="constrained")
plane = np.stack(np.meshgrid(np.linspace(-2.1, 2.1, 150), np.linspace(-1.7, 1.7, 150)), axis=2)


def draw_classes(ax, solution, sizes, title):
    f = solution.decision_function(plane.reshape(-1, 2)).reshape(150, 150)
    ax.contourf(*plane.T, f.T, [-np.inf, 0, np.inf], colors=[BLUE, ORANGE], alpha=0.13)
    ax.contour(*plane.T, f.T, [0], colors="0.15")
    colours = np.where(solution.problem.y > 0, ORANGE, BLUE)
    ax.scatter(*solution.problem.X.T, sizes, colours, edgecolors="white", linewidths=0.6, zorder=3)
    ax.set(title=title, xlabel="x₁", ylabel="x₂", xlim=(-2.1, 2.1), ylim=(-1.7, 1.7), aspect=1)


axes["A"].plot(*moons[[first, second]].transpose(2, 0, 1), color="0.6", linewidth=0.3)
axes["A"].plot(*moons.T, ".", color=GREY, markersize=4)
draw_classes(axes["A"], manifold, 170, "Laplacian SVM\ntwo labels spread along a graph")
used = "{:.0%} straight, {:.0%} smooth, {:.0%} spiky".format(*shares)
draw_classes(axes["B"], mixture, 40, f"Multiple kernels\n{used}")
draw_classes(axes["C"], taught, 20 + 160 * blur, "SVM+\nlarge points are known to be blurred")

line = np.linspace(-3, 3, 300)
f = tube.predict(line[:, None])
axes["D"].fill_between(line, f - epsilon, f + epsilon, color=BLUE, alpha=0.15, linewidth=0)
axes["D"].plot(line, f, color=BLUE, linewidth=2)
axes["D"].scatter(x, wave, 16, np.where(is_outside, ORANGE, GREY))
outside = f"ν = {nu} chooses ε = {epsilon:.2f}, and leaves {is_outside.sum()} of 80 points outside"
axes["D"].set(title=f"ν-regression\n{outside}", xlabel="x", ylabel="y")

low, median, high = (curve.predict(line[:, None]) for curve in curves.values())
axes["E"].fill_between(line, low, high, color=BLUE, alpha=0.15, linewidth=0, label="10% to 90%")
axes["E"].plot(line, median, color=BLUE, linewidth=2, label="median")
axes["E"].plot(line, free.predict(line[:, None]), "--", color=ORANGE, label="median, left free")
axes["E"].scatter(x, growth, 16, GREY)
axes["E"].set(title="Monotone quantiles\nno curve may fall along the grid", xlabel="x", ylabel="y")
axes["E"].legend(frameon=False)
for ax in axes.values():
    ax.title.set_fontsize(11)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Drop the roughness from `laplacian`. Where is the boundary, and how many of the 98 are wrong?
# 2. In `multiple_kernels`, use the sum of the squared norms. Which one kernel gives that machine,
#    and is any function still zero?
# 3. Draw the teacher's slack, `taught.functions[1].at`, against the blur.
# 4. State the Universum machine of Weston, Collobert, Sinz, Bottou and Vapnik (2006): the soft
#    margin plus $\sum_j \max(0, |f(z_j)| - \epsilon)$, over points $z_j$ of neither class.
