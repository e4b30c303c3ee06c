# `make demo`, `make test`, `make quick` and `make docs` set up .venv themselves. PYTHON=... chooses its interpreter.
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test exhaustive quick lint docs install gpu
demo: install
	$(BIN)/treeprobe demo

test: lint
	$(BIN)/pytest --numprocesses 2 -m "not exhaustive"

exhaustive: $(VENV)/.with-extras
	$(BIN)/pytest --numprocesses 2 -m exhaustive

quick: $(VENV)/.with-extras
	$(BIN)/pytest --numprocesses 2 -m "not slow"

# mypy needs a folder named treeprobe to see the package under the name that it installs as.
lint: $(VENV)/.with-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@root="$$(mktemp -d)" && trap 'rm -r "$$root"' EXIT && ln -s "$(CURDIR)" "$$root/treeprobe" && cd "$$root" && \
	"$$(cd "$(CURDIR)" && cd "$(BIN)" && pwd)/mypy" --config-file treeprobe/pyproject.toml --cache-dir treeprobe/.mypy_cache \
		treeprobe/cli.py $$(find treeprobe/graphs treeprobe/models treeprobe/tasks treeprobe/artifacts treeprobe/docs/site -name '*.py' ! -name __init__.py)

docs: $(VENV)/.with-extras
	$(BIN)/mkdocs build --config-file docs/site/mkdocs.yml
	@echo "Open build/site/index.html in a browser."

install: $(VENV)/.installed

# The CUDA tests and benchmark, with whatever Python already has torch and Triton. Nothing is installed.
# The tests share the GPU, so the tile shapes that they tune are kept from the benchmark.
GPU_OUT ?= gpu-benchmark
GPU_TESTS := tests/models/backends/triton tests/models/resident tests/tasks/classification/resident
gpu:
	@root="$$(mktemp -d)" && trap 'rm -r "$$root"' EXIT && ln -s "$(CURDIR)" "$$root/treeprobe" && \
	export PYTHONPATH="$$root$${PYTHONPATH:+:$$PYTHONPATH}" && python="$(or $(PYTHON),python3)" && \
	"$$python" -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "torch finds no CUDA device")' && \
	{ TRITON_CACHE_DIR="$$root/cache" "$$python" -m pytest --numprocesses auto --maxprocesses 8 -m triton $(GPU_TESTS); \
	tests=$$?; } && \
	"$$python" -m treeprobe.cli bench --device cuda --encoder constituency dependency bilstm --batch-size 32 256 4096 \
		--mode train --rounds 3 --time-limit 1 --no-compile-time --out "$(GPU_OUT)" $(BENCH) && exit $$tests

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.with-extras: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all]"
	@touch $@ $(VENV)/.installed

$(BIN)/pip:
	@for python in $(or $(PYTHON),python3.11 python3.12 python3.10 python3.13 python3 python $(wildcard $(HOME)/.pyenv/versions/3.1[0-9].*/bin/python)); do \
		if "$$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then \
			echo "Creating $(VENV) with $$python; installing takes a few minutes"; exec "$$python" -m venv "$(VENV)"; \
		fi; \
	done; \
	echo "treeprobe needs Python 3.10 or later with venv, and none was found." >&2; \
	echo "Get one with 'uv python install 3.11', 'apt install python3.11-venv' or from python.org," >&2; \
	echo "then run make again, with PYTHON=/path/to/python if it is not on the PATH." >&2; \
	exit 1
