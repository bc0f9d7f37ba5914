PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test long-test slow-test lint api broker faults embedded-faults memory-check upgrade-check bench install-check image-check

demo: .venv/product
	$(BIN)/streamlearn demo

test: .venv/tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not long and not slow" $(ARGS)

long-test: .venv/tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "long and not slow" $(ARGS)

slow-test: .venv/tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: .venv/tools
	$(BIN)/python -m docs.api

broker: .venv/tools
	$(BIN)/python -m tests.support.broker

faults: embedded-faults
	$(BIN)/python -m tests.support.fault_run $(ARGS)

embedded-faults: .venv/tools
	$(BIN)/python -m tests.support.embedded_faults $(FAULTS)

memory-check: .venv/tools
	$(BIN)/pytest -s tests/check_memory.py

upgrade-check: .venv/tools
	$(BIN)/pytest tests/check_upgrade.py $(ARGS)

install-check: .venv/tools
	$(BIN)/pytest -s tests/check_install.py

image-check: .venv/tools
	$(BIN)/pytest tests/deploy/check_image.py

bench: .venv/peers
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/tools: .venv/product
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

.venv/peers: .venv/tools
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[bench]'
	touch $@
