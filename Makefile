.PHONY: demo docs test-lowest test test-slow test-exhaustive lint setup
BIN := .venv/bin
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2

demo: setup
	$(BIN)/bayes-annot demo --out out

test: setup
	$(PYTEST)

test-slow: setup
	$(PYTEST) -m slow

test-exhaustive: setup
	$(PYTEST) -m exhaustive

test-lowest: setup
	scripts/check-lowest

docs:
	@scripts/setup --group docs
	$(BIN)/mkdocs build

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@echo "Setting up .venv" >&2
	@scripts/setup
