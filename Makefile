# Everything is installed into .venv. INPUT and MODEL are read from the environment, as text.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py CMakeLists.txt $(shell find csrc -type f)
EXTRAS := train,int8,dicom,heic,ray,remote,dev,cuda-dev
export INPUT MODEL

.PHONY: run test lint bench bench-avx2 gpu-check wheels

run: $(VENV)/.base
	@$(BIN)/ordfast grade "$${INPUT:-samples}" --model "$${MODEL:-builtin:sharpness-v1}"

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.dev
	$(BIN)/python -m bench $${MODEL:+--model "$$MODEL"} $(ARGS)

# The suites that run in one process, as a processor without AVX-512 would run them.
bench-avx2: $(VENV)/.dev build/hide_avx512.so
	LD_PRELOAD="$$PWD/build/hide_avx512.so" $(BIN)/python -m bench grading decoder --device cpu \
		$${MODEL:+--model "$$MODEL"} $(ARGS)

build/hide_avx512.so: bench/hide_avx512.c
	mkdir -p build
	$(CC) -O2 -Wall -shared -fPIC $< -o $@

# Uses the Python that it is given, with no network and no virtual environment.
gpu-check:
	$(PYTHON) scripts/gpu_check.py

# For a GPU machine that has no network: GPU_PYTHON is its version of Python.
GPU_PYTHON ?= 3.12
wheels:
	$(PYTHON) -m pip download --dest wheels --only-binary=:all: --python-version $(GPU_PYTHON) \
		--platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 msgspec

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: $(SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: $(SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$(EXTRAS)]"
	@touch $@ $(VENV)/.base
