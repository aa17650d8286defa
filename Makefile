PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin

.PHONY: demo test test-slow test-gpu lint bench bench-gpu

demo: .venv/installed
	@$(BIN)/vidcap run results/tables/demo.tsv results/reports/demo.html

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup

test-slow: .venv/installed-slow
	$(BIN)/pytest -m slow

# Parts that can be run one by one, with no network once vidcap is installed.
DEVICE ?= cuda
test-gpu: test-gpu-networks test-gpu-training test-gpu-pipeline bench-gpu

test-gpu-%: .venv/installed-dev
	HF_HUB_OFFLINE=1 VIDCAP_TEST_DEVICE=$(DEVICE) $(BIN)/pytest -m slow tests/gpu/test_$*.py

bench-gpu: .venv/installed
	VIDCAP_TEST_DEVICE=$(DEVICE) $(BIN)/python -m benchmarks gpu

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

bench: .venv/optimum/installed
	$(BIN)/python -m benchmarks

# A peer that needs an older transformers. It shares all else with .venv.
SITE := -c "import site; print(site.getsitepackages()[0])"
.venv/optimum/installed: .venv/installed-bench
	$(BIN)/python -m venv $(@D)
	$(BIN)/python $(SITE) > "$$($(@D)/bin/python $(SITE))/shared.pth"
	$(@D)/bin/pip install optimum-intel "transformers==4.57.6" "datasets<4.5" "kernels<0.12" num2words
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch .venv/installed $@
