"""The option --plot of each command. An SVG file keeps its text in comments, so it can be read."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from expfam_cvx.cli import app


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(app, line)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve xor --kernel rbf --C 10", "free α (4)"),
        ("solve xor --kernel rbf --objective one-class", "normal: f ≥ ρ"),
        ("solve xor --kernel poly --degree 2 --exact", "up to 0.125"),
        ("compare xor --kernel rbf --form dual --solver OSQP", "dual, OSQP"),
        ("path xor --kernel rbf --C 1,2", "SoftMargin along C"),
        ("solve xor --kernel rbf --slacks --row-numbers --title Mine", "slack"),
        ("sparsity xor --kernel rbf --data-only --legend below", "4 training points"),
        ("path xor --kernel rbf --C 1,2 --panels", "<!-- SoftMargin(C=2) -->"),
        ("sparsity xor --kernel rbf", "bound α (4)"),
    ],
)
def test_a_command_draws_its_result_and_still_prints_it(line, words):
    result = run(f"{line} --plot picture.svg")
    assert result.exit_code == 0
    assert "no intercept" in result.stdout
    assert words in Path("picture.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve xor --kernel rbf --C 10 --row-numbers", "free a (4)"),
        ("solve iris --objective hard-margin", "for any θ"),
    ],
)
def test_the_picture_follows_the_handouts_notation(line, words):
    run(f"{line} --plot picture.svg --markdown handout.md --notation lecture")
    assert words in Path("picture.svg").read_text(encoding="utf-8")


def test_the_curves_of_formulas_follow_it_too():
    line = "parametric xor --kernel poly --degree 2 --vary C --markdown handout.md"
    run(f"{line} --plot default.svg")
    for name in ("textbook", "lecture"):
        run(f"{line} --plot {name}.svg --notation {name}")
    default = Path("default.svg").read_bytes()  # a curve's name is drawn as outlines
    assert Path("textbook.svg").read_bytes() == default != Path("lecture.svg").read_bytes()


def test_solve_draws_the_proof_of_a_refusal():
    result = run("solve xor --objective hard-margin --intercept --plot proof.svg")
    assert result.exit_code == 1
    assert "not separable" in result.stderr
    assert "hulls of two classes share a point" in Path("proof.svg").read_text(encoding="utf-8")


def test_solve_draws_a_separated_likelihood_and_leaves_other_refusals_alone():
    result = run("solve iris --objective max-likelihood --plot ray.svg --title Ray --slacks")
    assert "separated" in result.stderr
    assert "log likelihood" in Path("ray.svg").read_text(encoding="utf-8")
    result = run("solve breast-cancer --objective nu-margin --nu 0.9 --intercept --plot nu.svg")
    assert "unbounded" in result.stderr
    assert not Path("nu.svg").exists()


@pytest.mark.parametrize("line", ["solve xor --slacks", "path xor --C 1,2 --panels"])
def test_a_picture_option_needs_a_picture(line):
    assert "needs --plot" in run(line).stderr


@pytest.mark.parametrize("command", ["solve", "compare", "path --C 1,2", "sparsity"])
@pytest.mark.parametrize(
    ("name", "message"), [("picture.jpg", ".png, .svg or .pdf"), ("absent/a.png", "no folder")]
)
def test_a_bad_name_is_refused_before_the_data_is_read(command, name, message):
    result = run(f"{command} missing.csv --plot {name}")
    assert result.exit_code == 1
    assert message in result.stderr
