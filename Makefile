PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint chaos bench bench-full

demo: .venv/with-demo
	@$(BIN)/forecast-monitor demo

test: .venv/with-dev
	$(BIN)/pytest -n 3 --dist loadfile

# The oldest release of each dependency that pyproject.toml allows. TESTS picks some of the tests.
test-lowest: .venv/with-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip compile --quiet --python .venv-lowest --resolution lowest-direct --no-deps -o .venv-lowest/pins.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv-lowest --overrides .venv-lowest/pins.txt --editable '.[dev]'
	.venv-lowest/bin/pytest -n 3 --dist loadfile $(TESTS)

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

chaos: .venv/with-dev
	@command -v rabbitmq-server >/dev/null || test -x .rabbitmq/bin/rabbitmq-server || \
	  micromamba create --quiet --yes --prefix "$(CURDIR)/.rabbitmq" --channel conda-forge rabbitmq-server=4.2 || \
	  { echo "RabbitMQ is needed: install micromamba, or put rabbitmq-server and epmd on the PATH."; exit 1; }
	CHAOS=long $(BIN)/pytest -s tests/chaos

bench: .venv/with-dev
	$(BIN)/python -m benchmarks --small

bench-full: .venv/with-dev
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv ..."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
