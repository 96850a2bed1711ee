# %% [markdown]
# # 20. An exam, with a variant for each student
#
# A problem for an exam needs one right answer, in fractions that can be found by hand. Few sets of
# points have one. On a hard margin in the plane, three support vectors give three equations
# $y_i (w \cdot x_i + b) = 1$ for $w$ and $b$, and then
# $w = \sum_i \alpha_i y_i x_i$ and $\sum_i \alpha_i y_i = 0$ give the multipliers.
#
# **Claim.** `exercises` finds thirty different sets of six points that can be solved in this way,
# with no denominator above 12. `grade` accepts the right answer, and names a wrong one's slip.

# %%
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import expfam_cvx as ef

exam = ef.exercises(ef.HardMargin(), count=30, points=6, support=3, intercept=True, seed=1)
print(exam[:3])

# %% [markdown]
# Solve every variant as a student would, who has read the support vectors off the figure.

# %%
assert len({frozenset(map(tuple, each.problem.X)) for each in exam}) == 30
for each in exam:
    X, y, answer = each.problem.X, each.problem.y, each.answer
    signed = y[:, None] * np.column_stack([X, np.ones(6)])
    *w, b = np.linalg.solve(signed[answer.support], np.ones(3))
    alpha = np.linalg.solve(signed[answer.support].T, [*w, 0])

    assert np.all(alpha > 0)
    assert np.all(np.delete(signed @ [*w, b], answer.support) > 1)
    assert np.allclose(alpha, answer.dual_alpha[answer.support].astype(float))
    assert max(value.denominator for value in answer.dual_alpha) <= 12

# %% [markdown]
# Three students sit variant 1. The first is right, the second gives $b$ the wrong sign, and the
# third writes something that is no number.

# %%
(w1, w2), b = exam[0].answer.theta, exam[0].answer.intercept
rows = ["variant,w1,w2,b", f"1,{w1},{w2},{b}", f"1,{w1},{w2},{-b}", f"1,{w1},{w2},about one"]
with tempfile.TemporaryDirectory() as folder:
    (table := Path(folder, "answers.csv")).write_text("\n".join(rows))
    marks = ef.grade(ef.Exam(exam.variants, ask=["w", "b"]), table).marks

for mark in marks:
    print(mark.score, mark.note)
assert [mark.score for mark in marks] == [2, 1, 1]
assert marks[1].slips == ("intercept flipped",)

# %%
question, key = exam[0].problem, exam[0].answer
ef.plot.panels([question, key], titles=["Question", "Key"], row_numbers=True)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Write the sheets and the key with `ef.write_exam`, and sit variant 2 yourself.
# 2. Ask for four support vectors. Why is that refused, unless you also pass `unique=False`?
# 3. Ask for `ef.SoftMargin(C=1)` with `slack=True`. Which equations change?
