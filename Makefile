PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# One process more than two cores, since tests often wait for a server.
IN_PARALLEL := -n 3 --dist worksteal
# For tests that form clusters, which the tests of one file share.
BY_FILE := -n 2 --dist loadfile

.PHONY: demo test test-system test-races test-cluster test-newest-redis test-lowest lint format install constraints bench bench-costs bench-memory bench-quality replay chaos

demo: $(VENV)/.worker-installed
	$(BIN)/memory-store demo

# Pass pytest options like this: make test ARGS="-k import -x". With ARGS="-n 0" it runs in one process.
test: install
	$(BIN)/pytest $(IN_PARALLEL) -m "not system" --ignore=tests/system $(ARGS)

# What builds, installs, opens a browser, starts the product's own processes or works at full size.
test-system: install
	$(BIN)/pytest $(BY_FILE) -m system $(ARGS)

# The quick tests, with random pauses before calls to the stores. Each run tries other orders of events.
test-races: install
	$(BIN)/pytest -p tests.support.jitter -n 8 --dist worksteal -m "not system" --ignore=tests/system $(ARGS)

# The client's tests on a Redis Cluster.
test-cluster: install
	ON_CLUSTER=1 $(BIN)/pytest $(BY_FILE) tests/client tests/context tests/session tests/erasure $(ARGS)

# The client's tests on the base install and the newest redis-py, in a temporary environment.
test-newest-redis: install
	tests/system/newest_redis/run $(BIN)/python $(ARGS)

# A sample of the tests on the lowest versions that pyproject.toml declares, in temporary environments.
test-lowest: install
	$(BIN)/python -m tests.system.lowest $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: $(VENV)/.dev-installed

# Run these alone on the machine. docs/internals/benchmarks.md says what goes in the folder DATA.
bench: install
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-costs: install
	$(BIN)/python -m benchmarks.costs $(ARGS)

bench-memory: install
	$(BIN)/python -m benchmarks.server $(ARGS)

bench-quality: install
	$(BIN)/python -m benchmarks.quality --data "$(or $(DATA),$(error Name the data folder: make $@ DATA=...))" $(ARGS)

replay: install
	$(BIN)/python -m benchmarks.replay --data "$(or $(DATA),$(error Name the data folder: make $@ DATA=...))"

chaos: install
	$(BIN)/python -m benchmarks.chaos $(ARGS)

# Resolves in a new environment, so that nothing installed by hand is pinned. Use the oldest supported Python.
constraints:
	@set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".[worker,dev]"; \
	echo "# The versions that the tests run against. Regenerate with: make constraints" > "$$scratch/pins"; \
	"$$scratch/bin/python" -m pip freeze --exclude-editable >> "$$scratch/pins"; \
	cp "$$scratch/pins" constraints.txt

# The target is pip, not python: a venv that failed halfway has only the latter.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "memory-store needs Python 3.11 or newer, but $(PYTHON) is: $$($(PYTHON) --version 2>&1)." >&2; \
		echo "Name another one, for example: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.worker-installed: pyproject.toml constraints.txt hatch_build.py | $(BIN)/pip
	@echo "Installing memory-store into $(VENV) ..."
	@$(INSTALL) --editable ".[worker]"
	@touch $@

$(VENV)/.dev-installed: pyproject.toml constraints.txt hatch_build.py | $(BIN)/pip
	@echo "Installing memory-store and its development tools into $(VENV) ..."
	@$(INSTALL) --editable ".[worker,dev]"
	@touch $@ $(VENV)/.worker-installed
