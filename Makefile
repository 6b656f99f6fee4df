PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheels

demo: .venv/installed
	$(BIN)/qcdaemon demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For an offline install: run it with the target's Python version and platform. PDF=1 adds that extra.
wheels: | $(BIN)/pip
	$(BIN)/pip wheel --quiet --wheel-dir wheels -r deploy/requirements.txt $(if $(filter 1,$(PDF)),-r deploy/requirements-pdf.txt)
	deploy/build-wheel.sh $(BIN)/pip wheels

$(BIN)/pip:
	@deploy/check-python.sh $(PYTHON)
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
