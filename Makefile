PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

export DO_NOT_TRACK := 1
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: demo install lint test test-browser test-cluster cluster-up cluster-down bench

demo: .venv/.has-server
	$(BIN)/misstep demo $(ARGS)

install: .venv/.has-server

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/.has-dev
	$(BIN)/pytest $(ARGS)

test-browser: .venv/.has-dev
	$(BIN)/pytest -m browser $(ARGS)

test-cluster: .venv/.has-dev
	$(BIN)/python -m deploy.local run -- $(BIN)/pytest -m cluster $(ARGS)

cluster-up: .venv/.has-dev
	$(BIN)/python -m deploy.local up

cluster-down: .venv/.has-dev
	$(BIN)/python -m deploy.local down

bench: .venv/.has-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@command -v $(PYTHON) >/dev/null || { echo "Misstep needs $(PYTHON). Name its path with PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
