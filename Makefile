PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := $(shell find mmgvps configs tools -type f -not -name '*.pyc') setup.py model-index.yml

.PHONY: demo test gpu lint
# Modules are compiled when they are first imported, since most of torch's never are.
unexport PYTHONDONTWRITEBYTECODE

demo: $(VENV)/.package
	$(BIN)/mmgvps demo

test: $(VENV)/.package
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

gpu: $(VENV)/.package
	$(BIN)/pytest -m gpu
	$(BIN)/mmgvps benchmark --device cuda --repeats 10 --json gpu-benchmark.json
	-$(BIN)/mmgvps benchmark --device cuda --only large  # needs DINOv2, from the hub or its cache

lint: $(VENV)/.dependencies
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.dependencies: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --no-compile '.[dev]'
	touch $@

# A real install, not an editable one, because mim finds only those.
$(VENV)/.package: $(VENV)/.dependencies $(SOURCES)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --force-reinstall .
	touch $@
