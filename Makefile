# Each target sets up what it needs in .venv, so Python 3.11+ and make are enough.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench reliability

demo: .venv/.package
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective map --sigma2 10
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective hard-margin
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective soft-margin --C 10
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective ranking --C 10
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --objective one-class --nu 0.1

test: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA is a folder of CSV files. Without it, the data are generated.
bench: .venv/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(DATA)

reliability: .venv/.package
	$(BIN)/python -m benchmarks.reliability

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.package: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.test .venv/.lint .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	@touch $@
