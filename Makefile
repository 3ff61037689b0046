# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
OUT ?= out/demo
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help install demo test acceptance lint lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: .venv/installed ## Install the llr command as .venv/bin/llr

demo: .venv/installed ## Make the toy universe and run it, into OUT
	$(BIN)/llr demo --out "$$OUT"
demo: export OUT := $(OUT)

test: .venv/installed-dev .tools/installed ## Run the tests
	$(BIN)/pytest

acceptance: .venv/installed-dev ## Check the answers of the whole demo and the real sample
	$(BIN)/pytest tests/acceptance

lint: .venv/installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: ## Pin the newest dependencies in constraints.txt
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet --editable '.[dev]'
	build/lock/bin/pip freeze --exclude-editable > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or newer is needed; set PYTHON." if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@

# The real servers that tests start on loopback. Without micromamba, tests look on PATH or skip.
.tools/installed: tests/servers.txt
ifneq ($(shell command -v micromamba),)
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools" --channel conda-forge --file $<
	touch $@
else
	@echo "micromamba is absent: tests that need a server from $< will skip unless it is on PATH."
endif
