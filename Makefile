# Each target makes its own virtual environment, .venv-<extra>, the first time it runs.
PYTHON ?= python3

.PHONY: demo test lint suite bench bench-search bench-gpu accuracy
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	.venv-demo/bin/python examples/penguins.py

# Most installed modules are never imported, so the tests make the bytecode that they need, and keep it.
.venv-test/installed: PIP_FLAGS = --no-compile
unexport PYTHONDONTWRITEBYTECODE

test: .venv-test/installed
	$(MAKE) --no-print-directory --jobs=2 lint suite

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports

suite: .venv-test/installed
	.venv-test/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

bench-search: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks --page searches $(ARGS)

bench-gpu: .venv-bench/installed
	.venv-bench/bin/python -m pip install --quiet --editable ".[gpu]"
	.venv-bench/bin/python -m benchmarks.gpu $(ARGS)

accuracy: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.accuracy

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	touch $@
