# Everything is installed into .venv. INPUT, MODEL and RIVAL are read from the environment, as text.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS := train int8 dicom heic ray remote serve dev cuda-dev
export INPUT MODEL RIVAL

.PHONY: install install-dev run test lint bench bench-avx2 bench-skylake bench-icelake bench-smoke gpu-check wheel wheels

run: install
	@$(BIN)/ordfast grade "$${INPUT:-samples}" --model "$${MODEL:-builtin:sharpness-v1}"

test: install-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

BENCH = $(BIN)/pytest bench -q --benchmark-columns=median,iqr,rounds

bench: install-dev
	$(BENCH) $${MODEL:+--model="$$MODEL"} $${RIVAL:+--rival="$$RIVAL"} $(ARGS)

# As an older processor would run them. pytest's fault handler would undo the hiding.
bench-avx2 bench-skylake bench-icelake: bench-%: install-dev build/as_%.so
	LD_PRELOAD="$$PWD/build/as_$*.so" $(BENCH) -p no:faulthandler --device=cpu \
		$${MODEL:+--model="$$MODEL"} $${RIVAL:+--rival="$$RIVAL"} $(ARGS)

# Each benchmark once, untimed, on tiny models. A rival that fails its check is an error here.
bench-smoke: install-dev
	rm -rf build/bench-smoke
	$(BENCH) --smoke --work=build/bench-smoke --rival=$(BIN)/python $(ARGS)

build/as_%.so: bench/hide_avx512.c
	mkdir -p build
	$(CC) -O2 -Wall -DAS_$* -shared -fPIC $< -o $@

# Uses the Python that it is given, with no network and no virtual environment.
gpu-check:
	$(PYTHON) scripts/gpu_check.py $(ARGS)

# A manylinux wheel in dist/, for every instruction set and card. ORDFAST_CUDA=0 leaves the cards out.
WHEEL := build/wheel
wheel:
	$(PYTHON) -m venv --clear $(WHEEL)/tools
	$(WHEEL)/tools/bin/pip install --quiet --upgrade auditwheel build cmake ninja patchelf pybind11 \
		setuptools $$([ "$$ORDFAST_CUDA" = 0 ] || echo "cuda-toolkit[nvcc,cudart,cccl]")
	rm -rf $(WHEEL)/plain
	. $(WHEEL)/tools/bin/activate && unset ORDFAST_CUDA_ARCHS ORDFAST_BUILD_DIR && \
		ORDFAST_TARGET=all ORDFAST_CUDA=$${ORDFAST_CUDA:-1} \
		python -P -m build --no-isolation --outdir $(WHEEL)/plain && \
		auditwheel repair --strip --wheel-dir dist $(WHEEL)/plain/*.whl

# For a GPU machine that has no network: GPU_PYTHON is its version of Python.
GPU_PYTHON ?= 3.12
wheels:
	$(PYTHON) -m pip download --dest wheels --only-binary=:all: --python-version $(GPU_PYTHON) \
		--platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
		--no-deps msgspec simplejpeg

# Each does nothing if it is up to date.
install:
	@$(PYTHON) scripts/install.py $(VENV)

install-dev:
	@$(PYTHON) scripts/install.py $(VENV) $(EXTRAS)
