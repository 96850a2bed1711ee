# Each target sets up what it needs in .venv, so Python 3.11+ and make are enough.
PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
REQUIRE_PYTHON := import sys; sys.version_info >= (3, 11) or sys.exit( \
	"This needs Python 3.11 or newer, not %d.%d. Name one, as in: make demo PYTHON=python3.12" \
	% sys.version_info[:2])

.PHONY: demo test test-browser test-lowest lint bench reliability pictures

demo: .venv/.package
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective map --sigma2 10
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective hard-margin
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective soft-margin --C 10
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --intercept --objective ranking --C 10
	$(BIN)/expfam-cvx solve iris --kernel rbf --gamma 0.5 --objective one-class --nu 0.1

test: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The explorer's page, in the chromium or Chrome that is on PATH, or that CHROMIUM names.
test-browser: .venv/.browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/browser

# The tests, with each dependency at the lowest version that pyproject.toml allows. Use Python 3.11.
test-lowest: | .venv/.python
	$(BIN)/python -m venv --clear $(LOWEST)
	sed -n '/^dependencies/,/^]/s/^ *"\([^>]*\)>=\([0-9.]*\)[^;"]*\(.*\)",/\1==\2\3/p' pyproject.toml \
		> $(LOWEST)/floors.txt
	$(LOWEST)/bin/pip install -q -c $(LOWEST)/floors.txt -e ".[test]"
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest -q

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
	$(BIN)/python -m benchmarks.statements
	$(BIN)/python -m benchmarks.hunt --seed $(or $(SEED),0) --count $(or $(COUNT),10000)
	$(BIN)/python -m benchmarks.hunt --statements --seed $(or $(SEED),0) --count $(or $(COUNT),5000)

# The tutorial's examples, run where its pictures are kept.
pictures: .venv/.package
	cd docs/images && sed -n '/^```python/,/^```$$/{/^```/!p;}' ../tutorial.md | ../../$(BIN)/python -

# A .venv that an old Python or a failed run left behind is replaced.
.venv/.python:
	@$(BIN)/python -c '$(REQUIRE_PYTHON); import pip' 2>/dev/null || \
		{ $(PYTHON) -c '$(REQUIRE_PYTHON)' && $(PYTHON) -m venv --clear .venv; }
	@touch $@

.venv/.package: pyproject.toml | .venv/.python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/.test .venv/.browser .venv/.lint .venv/.bench: .venv/.%: pyproject.toml | .venv/.python
	$(BIN)/pip install -q -e ".[$*]"
	@touch $@
