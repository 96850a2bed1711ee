"""The groups of options that describe a file, a kernel and a problem."""

import csv
import dataclasses
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

import expfam_cvx as ef
from expfam_cvx._support import registry
from expfam_cvx.cli.typer_adapter import as_written, flag, given, note

OBJECTIVES = {name: entry.class_name for name, entry in registry.OBJECTIVES.items()}
PARAMETERS = {name: entry.defaults for name, entry in registry.OBJECTIVES.items()}
MEANINGS = {
    "C": "The price of slack",
    "sigma2": "The prior's variance",
    "nu": "A share of the points",
    "rho": "The threshold",
    "epsilon": "The error that is free",
}
"""How the help of a parameter's option begins."""
KERNELS = {
    "linear": "Linear",
    "polynomial": "Polynomial",
    "rbf": "RBF",
    "laplacian": "Laplacian",
    "sigmoid": "Sigmoid",
    "precomputed": "Precomputed",
}


def number(text: str) -> float | Fraction:
    try:
        return registry.parameter_value(text)
    except (ValueError, ZeroDivisionError):
        raise typer.BadParameter(f"{text!r} is not a number, such as 10, 0.5 or 1/3.") from None


def option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(
        *names, help=as_written(text), rich_help_panel=panel, show_default=False, **settings
    )


def number_option(panel: str, text: str, *names: str) -> Any:
    return option(panel, text, *names, parser=number, metavar="NUMBER")


DATA_HELP = (
    "A CSV, TSV, text, xlsx, LIBSVM, ARFF, mat, npz or npy file, which may be in gzip, bz2 or xz; "
    "- for standard input; or iris, wine, breast-cancer, digits, moons or xor."
)
Source = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]


@dataclass(frozen=True)
class FileOptions:
    """How a file is spelled. Each is found from the file unless it is given."""

    format: Annotated[str | None, option("File", "text, xlsx, libsvm, arff, mat or npz.")] = None
    delimiter: Annotated[str | None, option("File", "What separates the cells.")] = None
    decimal: Annotated[str | None, option("File", "The decimal mark: . or ,")] = None
    header: Annotated[bool | None, option("File", "Whether a row names the columns.")] = None
    encoding: Annotated[str | None, option("File", "Such as cp1251.")] = None
    sheet: Annotated[str | None, option("File", "The sheet of a workbook.")] = None
    skip_rows: Annotated[int | None, option("File", "Lines above the table.")] = None
    variables: Annotated[
        str | None, option("File", "The arrays of a mat or npz file, as in Xval,yval.")
    ] = None
    verbatim: Annotated[
        bool, option("File", "Each spelling is a class or category, even NA.", "--verbatim")
    ] = False


LabelFile = Annotated[
    Path | None,
    option("Columns", "Take the labels or targets from this file, in order.", metavar="FILE"),
]
DropMissing = Annotated[
    bool, option("Columns", "Leave out the rows that have a missing cell.", "--drop-missing")
]


@dataclass(frozen=True)
class ColumnOptions:
    """What the columns are for."""

    label: Annotated[
        str | None, option("Columns", "The column of labels or targets; by default the last.")
    ] = None
    label_file: LabelFile = None
    weight: Annotated[str | None, option("Columns", "A column of sample weights.")] = None
    class_weight: Annotated[
        str | None, option("Columns", "balanced, or weights of classes, as in cat=2,dog=1/2.")
    ] = None
    features: Annotated[
        str | None, option("Columns", "Use only these, as in a,b,c; or all-others.")
    ] = None
    ignore: Annotated[str | None, option("Columns", "Leave these out; or all-text.")] = None
    categorical: Annotated[str | None, option("Columns", "Encode these as 0/1; or all-text.")] = (
        None
    )
    standardize: Annotated[
        bool, option("Columns", "Scale to mean 0 and variance 1.", "--standardize")
    ] = False
    drop_missing: DropMissing = False


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    source: Source
    columns: ColumnOptions
    classes: Annotated[
        str | None, option("Columns", "All the labels, as in -1,1, if the data lack some.")
    ] = None
    file: FileOptions

    def read(self, labelled: bool = True, regression: bool = False) -> "ef.Dataset":
        """The data, whose rows have the file's numbers even where some were dropped."""
        from expfam_cvx.io.tables.dataset import with_placeholders

        options = asdict(self.columns) | asdict(self.file)
        options["sparse"] = True
        data = ef.read_data(self.source, labelled=labelled, regression=regression, **options)
        note(self._roles(data, "target" if regression else "label"))
        return with_placeholders(data)

    def all_labels(self, data: "ef.Dataset") -> list[Any] | None:
        """--classes, as the file's labels were read: in whole numbers, or as text."""
        from expfam_cvx.problem.preprocessing import category_of

        if self.classes is None:
            return None
        (cells,) = csv.reader([" ".join(self.classes.splitlines())], skipinitialspace=True)
        labels = [category_of(cell.strip()) for cell in cells]
        if "" in labels:
            raise ef.InputError(f"--classes has an empty label in {self.classes!r}.")
        are_numbers = all(re.fullmatch(r"[-+]?\d{1,18}", label) for label in labels)
        is_text = data.y is None or data.y.dtype.kind == "U"
        return list(map(int, labels)) if are_numbers and not is_text else labels

    def _roles(self, data: "ef.Dataset", role: str) -> str:
        from expfam_cvx._support.inputs import MOST_LISTED, listing

        said = []
        columns = data.preprocessing.columns
        if data.label_name is not None:
            home = f" of {self.columns.label_file}" if self.columns.label_file else ""
            said.append(f"The {role} is the column {data.label_name!r}{home}.")
        # Both ends are shown, since that is where an identifier or a second label stands.
        shown = listing(columns)
        if len(columns) > MOST_LISTED:
            shown = f"{listing(columns[:-3], 6)}, then {listing(columns[-3:])}"
        said.append(f"The feature{'s are' if len(columns) > 1 else ' is'} {shown}.")
        if self.columns.weight is not None:
            said.append(f"The weights are the column {self.columns.weight!r}.")
        return " ".join(said)


@dataclass(frozen=True)
class KernelOptions:
    kernel: Annotated[str, option("Kernel", f"{', '.join(KERNELS)}. Default: linear.")] = "linear"
    gamma: Annotated[str | None, option("Kernel", "A number, or scale.", metavar="NUMBER")] = None
    degree: Annotated[int | None, option("Kernel", "For polynomial. Default: 3.")] = None
    coef0: Annotated[Any, number_option("Kernel", "For polynomial and sigmoid.")] = None
    constant: Annotated[
        Any, number_option("Kernel", "Add this to the kernel: an intercept under the prior.")
    ] = None

    def build(self) -> "ef.Kernel":
        gamma = self.gamma if self.gamma in (None, "scale") else number(self.gamma)
        name = "polynomial" if self.kernel == "poly" else self.kernel  # as scikit-learn spells it
        kernel = _build("kernel", KERNELS, name, gamma=gamma, degree=self.degree, coef0=self.coef0)
        return kernel if self.constant is None else kernel + ef.Constant(self.constant)


def parameter_options(parser: Callable[[str], Any], metavar: str, note: str = "") -> Any:
    """A group with an option for each field of the built-in objectives."""
    fields = []
    for name in dict.fromkeys(name for taken in PARAMETERS.values() for name in taken):
        users = {kind: taken[name] for kind, taken in PARAMETERS.items() if name in taken}
        text = f"{MEANINGS.get(name, 'A parameter')}, for {', '.join(users)}.{note}"
        defaults = set(users.values())
        if len(defaults) == 1:
            text += f" Default: {defaults.pop()}."
        spelled = option("Objective", text, flag(name), parser=parser, metavar=metavar)
        fields.append((name, Annotated[Any, spelled], dataclasses.field(default=None)))
    return dataclasses.make_dataclass("Parameters", fields, frozen=True)


Parameters: Any = parameter_options(number, "NUMBER")


@dataclass(frozen=True, kw_only=True)
class ObjectiveOptions:
    objective: Annotated[
        str, option("Objective", f"{', '.join(OBJECTIVES)}. Default: soft-margin.")
    ] = "soft-margin"
    parameters: Parameters

    def build(self, **changes: Any) -> "ef.Objective":
        return _build("objective", OBJECTIVES, self.objective, **vars(self.parameters) | changes)


@dataclass(frozen=True, kw_only=True)
class ProblemOptions:
    goal: ObjectiveOptions
    intercept: Annotated[
        bool, option("Objective", "Add an unpenalised intercept.", "--intercept")
    ] = False
    coding: Annotated[str | None, option("Objective", "signed or per-class.")] = None
    similarity: KernelOptions
    data: DataOptions

    def build(
        self, objective: "ef.Objective | None" = None, data: "ef.Dataset | None" = None
    ) -> "ef.Problem":
        """Read the data and state the problem, for `objective` or the one that the options name."""
        objective = objective or self.goal.build()
        kernel = self.similarity.build()
        data = data or self.data.read(objective.labelled, objective.regression)
        is_gram = not data.preprocessing.is_named and data.feature_names[0].startswith("kernel")
        if is_gram and self.similarity.kernel.lower() != "precomputed":
            typer.echo("Note: the file holds a Gram matrix. Add --kernel precomputed.", err=True)
        return ef.Problem(
            objective,
            data._columns,
            data.y if objective.labelled else None,
            classes=self.data.all_labels(data),
            kernel=kernel,
            intercept=self.intercept,
            coding=self.coding and self.coding.replace("-", "_"),
            sample_weight=data.sample_weight,
            preprocessing=data.preprocessing,
        )


def _build(kind: str, choices: dict[str, str], name: str, **options: Any) -> Any:
    """The objective or kernel called `name`, refusing the options that it does not take."""
    if name.lower() not in choices:
        raise ef.InputError(f"There is no {kind} {name!r}. Choose from {', '.join(choices)}.")
    record = getattr(ef, choices[name.lower()])
    accepted = [field.name for field in dataclasses.fields(record)]
    if stray := [key for key in given(options) if key not in accepted]:
        takes = " and ".join(map(flag, accepted)) or "no parameter"
        raise ef.InputError(
            f"{flag(stray[0])} does not apply to --{kind} {name}, which takes {takes}."
        )
    return record(**given(options))
