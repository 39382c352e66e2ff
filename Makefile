PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := .venv-lowest
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: install run test test-lowest lint schema benchmark clean

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/gnnx run specs/acyclic.yaml

test: install
	$(BIN)/$(PYTEST)

# The oldest version of each direct dependency that pyproject.toml admits. Its torch is a CUDA build of several GB.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --extra dev --requirement pyproject.toml --editable .
	$(LOWEST)/bin/$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/gnnx validate specs

schema: install
	$(BIN)/python -m schemas.generate

benchmark: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks.proofs

clean:
	rm -rf $(VENV) $(LOWEST) build dist
