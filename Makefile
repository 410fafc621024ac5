PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/installed
	$(BIN)/dfree sweep k3 k5 k7 --ebn0 0:0.5:6 --decision soft,hard --out run.csv --plot ber.png

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# mypy cannot follow an editable install, so it reads the folders through links named dfree/*.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/mypy/dfree
	for folder in */py.typed; do ln -sfn ../../../$${folder%/*} build/mypy/dfree/$${folder%/*}; done
	cd build/mypy && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p dfree

benchmark: .venv/installed-dev
	$(BIN)/python benchmarks/run.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ .venv/installed
