"""Private parts of other libraries stay in one place each, and within the versions tested."""

import ast
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import expfam_cvx as ef
from tests.host.test_threads import python

PACKAGE, ROOT = Path(ef.__file__).parent, Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIRED = {each.name: each for each in map(Requirement, PROJECT["dependencies"])}


def importers(pattern):
    """The files that import a dotted name which starts like this."""
    found = set()
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                if any(re.match(pattern, start + each.name) for each in node.names):
                    found.add(path.relative_to(PACKAGE).as_posix())
    return found


def test_each_librarys_insides_are_imported_in_one_place():
    assert importers(r"cvxpy\.(?!constraints\.\w+$)\w+\.") == {"_support/cvxpy_internals.py"}
    assert importers("numba|llvmlite") == {"_support/jit.py"}
    assert importers(r"(?!expfam_cvx|__future__)(.*\.)?(_|externals)") == set()


@pytest.mark.parametrize("name", ["cvxpy", "numba", "scikit-learn", "osqp", "ecos"])
def test_those_libraries_have_an_upper_bound(name):
    assert {each.operator for each in REQUIRED[name].specifier} == {">=", "<"}


def test_the_makefile_finds_every_floor():
    script = re.search(r"sed -n '(/\^dependencies.*)' ", (ROOT / "Makefile").read_text("utf-8"))[1]
    lines = subprocess.check_output(["sed", "-n", script, ROOT / "pyproject.toml"], text=True)
    found = {each.name: each for each in map(Requirement, lines.splitlines())}
    for name, required in REQUIRED.items():
        (floor,) = (each.version for each in required.specifier if each.operator == ">=")
        assert (found[name].specifier, found[name].marker) == (f"=={floor}", required.marker)


def test_a_patch_over_scikit_learns_names_does_not_replace_our_solver():
    script = """
import sklearn.svm
class Patched(sklearn.svm.SVC):
    fit = None
sklearn.svm.SVC = Patched
from expfam_cvx.estimators import SVC
print(SVC().fit([[0], [1]], [0, 1]).solutions_[0].certificate.status)
"""
    assert python(script) == ["certified"]
