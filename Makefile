# `make run` and `make test` set everything up themselves. BUILD.md has the other targets.

PYTHON ?= $$(sh .ci/find-python)
VENV ?= .venv
BIN = $(VENV)/bin
FLAGS ?= --model=cnn --steps=10000
PYTEST = $(BIN)/python -m pytest

.PHONY: run test lint test-examples test-exports test-browser test-workers test-faults \
	test-long test-published test-installs accuracy benchmark clean

run: $(VENV)/with-core
	$(BIN)/python main.py $(FLAGS)

test: $(VENV)/with-test
	$(PYTEST) -n 2 --dist=worksteal

test-long: $(VENV)/with-test
	$(PYTEST) -n 2 --dist=worksteal tests/long

lint: $(VENV)/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-examples: $(VENV)/with-dev
	$(PYTEST) -n 2 tests/slow/test_examples.py tests/slow/test_docs.py \
		tests/slow/test_notebook.py tests/slow/test_scripts.py

test-exports: $(VENV)/with-dev
	$(PYTEST) -n 2 tests/slow/test_exports.py tests/slow/test_every_model.py \
		tests/slow/test_onnx_cases.py

test-browser: $(VENV)/with-dev
	$(PYTEST) tests/slow/test_browser.py tests/slow/test_live_page.py

test-workers: $(VENV)/with-dev
	$(PYTEST) tests/slow/test_workers.py

test-faults: $(VENV)/with-dev
	$(PYTEST) -s tests/slow/test_faults.py

test-published: $(VENV)/with-dev $(VENV)/transformers
	TRANSFORMERS_PYTHON=$(VENV)/transformers/bin/python $(PYTEST) tests/slow/test_published.py

test-installs: $(VENV)/with-dev
	$(PYTEST) tests/slow/test_installs.py

accuracy: $(VENV)/with-core
	$(BIN)/python -m benchmarks.accuracy $(ROWS)

benchmark: $(VENV)/with-bench
	$(BIN)/python -m benchmarks $(ROWS)

clean:
	rm -rf $(VENV) .uv uv.lock build dist *.egg-info

# An environment of another Python is replaced.
$(VENV)/python-version: .python-version
	@python="$(PYTHON)" && "$$python" -m venv --clear $(VENV)
	@cp $< $@

# A stamp for each extra of setup.cfg, so that it is installed once, and again when the lists change.
$(VENV)/with-%: setup.cfg constraints.txt $(VENV)/python-version
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".$(if $(filter core,$*),,[$*])"
	touch $@

# transformers needs an older tokenizers than tfraw does, so it has an environment of its own.
$(VENV)/transformers: $(VENV)/python-version
	$(BIN)/python -m venv --clear $@.partial
	$@.partial/bin/python -m pip install --quiet httpx2==2.18.5 pillow torch==2.16.0 transformers==5.27.1
	rm -rf $@ && mv $@.partial $@
