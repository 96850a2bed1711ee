"""The data of the benchmarks: a folder of CSV files, or generated stand-ins of the same shapes."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn import datasets, preprocessing
from sklearn.feature_extraction.text import TfidfTransformer

import expfam_cvx as ef


@dataclass(frozen=True)
class Task:
    name: str
    X: np.ndarray
    y: np.ndarray
    binary: np.ndarray
    gamma: float


def generated(n_rows, n_features, n_classes=2, noise=0.01):
    X, y = datasets.make_classification(
        n_rows,
        n_features,
        n_informative=min(n_features, 10),
        n_redundant=0,
        n_classes=n_classes,
        flip_y=noise,
        class_sep=2,
        random_state=0,
    )
    X = preprocessing.scale(X)
    return Task(f"generated {n_rows:,} x {n_features}", X, y, y < n_classes / 2, 1 / n_features)


def from_file(path):
    """Standardised, with the largest class against the rest; UCI letter in its usual setting."""
    data = ef.read_data(path)
    if path.stem == "letter":
        X = preprocessing.minmax_scale(data.X, (-1, 1))
        return Task(path.stem, X, data.y, data.y <= "M", 1.0)
    classes, counts = np.unique(data.y, return_counts=True)
    X = preprocessing.scale(data.X)
    return Task(path.stem, X, data.y, data.y == classes[counts.argmax()], 1 / X.shape[1])


def tasks(folder):
    """The sets of 2,000 rows or more, smallest first."""
    if folder is None:
        return [generated(4601, 57), generated(20_000, 16, 26), generated(58_000, 9, noise=0.002)]
    found = [from_file(path) for path in sorted(Path(folder).glob("*.csv"))]
    if not (large := [task for task in found if len(task.X) >= 2000]):
        raise SystemExit(f"{folder} has no CSV file of 2,000 rows or more.")
    return sorted(large, key=lambda task: len(task.X))


def from_command_line(module, description):
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("folder", nargs="?", help="CSV files with the label last; else generated")
    return tasks(parser.parse_args().folder)


def awkward():
    """Two classes with a kernel of low rank, with wrong labels, and with nearly all rows free."""
    X, y = datasets.make_moons(10_000, noise=0.3, random_state=0)
    yield Task("noisy moons, 10,000 x 2", preprocessing.scale(X), y, y, 1 / 2)
    X, y = datasets.make_classification(5000, 20, flip_y=0.1, random_state=0)
    yield Task("10% flipped labels, 5,000 x 20", preprocessing.scale(X), y, y, 1 / 20)
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.integers(4, size=(3000, 60, 1)) == np.arange(3)).reshape(3000, 180)
    scores = X @ (rng.normal(size=180) * (rng.random(180) < 0.2)) + rng.normal(0, 0.5, 3000)
    y = scores > np.median(scores)
    yield Task("binary columns, 3,000 x 180", X, y, y, 1 / 180 / X.var())


def regressions():
    X, t = map(preprocessing.scale, datasets.make_friedman1(10_000, noise=1, random_state=0))
    rng = np.random.default_rng(0)
    plane = rng.uniform(-3, 3, (10_000, 2))
    height = np.sinc(np.linalg.norm(plane, axis=1)) + rng.normal(0, 0.1, 10_000)
    return [
        Task("Friedman 1, 10,000 x 10", X, t, t > 0, 1 / 10),
        Task("noisy sinc, 10,000 x 2", plane, height, height > 0, 1 / 2),
    ]


def text(n_rows, n_columns, n_classes=2, length=100):
    """Sparse tf-idf rows of words that follow Zipf's law, and a linear rule with 5% noise."""
    rng = np.random.default_rng(0)
    lengths = 1 + rng.lognormal(np.log(length), 0.5, n_rows).astype(int)
    chances = 1 / (1 + rng.permutation(n_columns))
    words = rng.choice(n_columns, lengths.sum(), p=chances / chances.sum())
    places = np.repeat(np.arange(n_rows, dtype=np.int32), lengths), words.astype(np.int32)
    counts = scipy.sparse.csr_array((np.ones(len(words)), places), shape=(n_rows, n_columns))
    X = scipy.sparse.csr_array(TfidfTransformer().fit_transform(counts))
    scores = X @ rng.normal(size=(n_columns, n_classes))
    y = (scores - scores.mean(axis=0)).argmax(axis=1)
    return X, np.where(rng.random(n_rows) < 0.05, rng.integers(n_classes, size=n_rows), y)
