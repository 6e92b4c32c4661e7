# `make demo` and `make test` work on a fresh machine: each first installs rgfast into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# A requirement to install first, such as the path of a CPU build of torch. By default pip chooses.
TORCH ?=

SOURCES := pyproject.toml LICENSE CMakeLists.txt \
	$(shell find csrc rgfast -type f -not -path '*/__pycache__/*' -not -name '*.so')
NATIVE := $(shell find csrc python_tests -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test lint format

demo: $(VENV)/installed
	$(BIN)/rgfast demo

test: $(VENV)/installed
	$(BIN)/pytest

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: $(VENV)/installed
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE)

# The build directory is kept, so a change to one file recompiles only that file. Without isolation,
# rouge-score needs setuptools to be there.
$(VENV)/installed: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) scikit-build-core pybind11 cmake ninja setuptools
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pip install --no-build-isolation \
		--config-settings=build-dir=$(abspath $(VENV))/build '.[dev]'
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
