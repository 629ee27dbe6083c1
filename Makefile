# Each target makes its own virtual environment, .venv-<extra>, the first time it runs.
PYTHON ?= python3

.PHONY: demo test bench accuracy
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	.venv-demo/bin/python examples/penguins.py

test: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy
	.venv-test/bin/lint-imports
	.venv-test/bin/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

bench: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks $(ARGS)

accuracy: .venv-bench/installed
	.venv-bench/bin/python -m benchmarks.accuracy

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".[$*]"
	touch $@
