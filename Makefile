# Needs only Python and make. uv is installed into .tools, and installs the rest into .venv, on the Python
# that .python-version names.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --frozen
TORCH := torch==2.16.0

.PHONY: demo test test-slow test-browser test-neural lint install

demo: $(UV)
	$(RUN) foldcast demo

test: $(UV)
	$(RUN) pytest -n 2 --dist loadfile -m "not slow and not browser and not neural"

test-slow: $(UV)
	$(RUN) pytest -m slow

# Needs Chromium on PATH.
test-browser: $(UV)
	$(RUN) pytest -m browser

# pip, unlike the lock file, can be pointed at PyTorch's CPU build, which is a tenth of the size.
test-neural: install
	.tools/bin/python -m pip --python .venv/bin/python install --quiet $(TORCH)
	$(RUN) pytest -m neural

lint: $(UV)
	$(UV) lock --check
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy -p foldcast -p benchmarks
	$(RUN) lint-imports

install: $(UV)
	$(UV) sync --frozen --inexact

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check "uv>=0.14"
