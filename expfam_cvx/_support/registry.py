"""The built-in objectives: those that the package's `__init__.pyi` takes from files of their own.

It is read as text, as the lazy loader reads it, so that --help can list them without cvxpy.
"""

import ast
import re
from fractions import Fraction
from importlib.resources import files

_STUB = files("expfam_cvx").joinpath("__init__.pyi").read_text(encoding="utf-8")

OBJECTIVES: dict[str, tuple[str, str]] = {
    re.sub(r"(?<=[a-z])(?=[A-Z])", "-", name).lower(): (module, name)
    for module, name in re.findall(r"^from \.objectives\.(\w+) import (\w+)", _STUB, re.MULTILINE)
}
"""Each one's name in commands and model files, such as "soft-margin"; and its file and class."""


def parameters(objective: str) -> dict[str, str | None]:
    """The fields of a built-in objective's dataclass, with their defaults as they are written."""
    module, name = OBJECTIVES[objective]
    source = files("expfam_cvx").joinpath("objectives").joinpath(f"{module}.py").read_bytes()
    classes = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)}
    fields = (node for node in classes[name].body if isinstance(node, ast.AnnAssign))
    return {
        ast.unparse(field.target): ast.unparse(field.value) if field.value else None
        for field in fields
    }


def parameter_value(text: str) -> float | Fraction:
    """A whole number, a decimal, or a fraction such as 1/3, each of which stays what it is."""
    return Fraction(text) if "/" in text else int(text) if text.isdigit() else float(text)
