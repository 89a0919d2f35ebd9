BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test lint install

run: $(INSTALLED)
	$(BIN)/standoff run --configfile config/quick.yaml
	@echo "Open results/quick/report.html"

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	$(BIN)/lint-imports

install: $(INSTALLED)

# The stamp holds the Python version and the checkout's path, since the scripts in .venv use absolute paths.
# .venv is rebuilt if either has changed, if its interpreter no longer starts, or if no install has finished.
EXPECTED_STAMP := $(shell cat .python-version) $(CURDIR)
PRINT_STAMP := $(BIN)/python -c 'import os, sys; print("%d.%d" % sys.version_info[:2], os.getcwd())'
ifneq ($(shell $(PRINT_STAMP) 2>/dev/null | cmp -s - $(INSTALLED) && cat $(INSTALLED)),$(EXPECTED_STAMP))
.PHONY: venv
$(INSTALLED): venv
venv:
	@python=$$(envs/find-python.sh) && echo "Creating .venv with $$python" && rm -rf .venv && "$$python" -m venv .venv
endif

$(INSTALLED): pyproject.toml envs/requirements.txt
	$(BIN)/python -m pip install --quiet --constraint envs/requirements.txt --editable '.[dev]'
	@$(PRINT_STAMP) > $@
