# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint docs peers benchmark

demo: .venv/installed
	$(BIN)/dirigram train examples/sample.txt -o sample.dgm --order 3
	$(BIN)/dirigram predict sample.dgm "Mary sees"
	$(BIN)/dirigram sample sample.dgm --count 3 --seed 0

test: .venv/installed-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The site, in build/site. Any warning fails the build.
docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

# KenLM and the other programs that tests and benchmarks compare with. Debian or Ubuntu, with a C++ compiler.
peers: .venv/installed-test
	benchmarks/setup_kenlm.sh .peers/bin
	$(PIP) -r benchmarks/peers.txt
	$(PIP) --no-deps pyctcdecode==0.5.0  # it asks for NumPy 1, and runs on both

# All benchmarks, or some: make benchmark ONLY="language_model tagger"
ONLY ?= $(filter-out harness,$(basename $(notdir $(wildcard benchmarks/*.py))))
benchmark: peers
	status=0; for name in $(ONLY); do $(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) -e .
	touch $@

.venv/installed-%: .venv/installed
	$(PIP) -e ".[$*]"
	touch $@
