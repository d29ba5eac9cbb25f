# Each target first installs what it needs: `wheel` into a temporary folder, the others into .venv.
PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN = .venv/bin
DEMO = checkpoints/demo

.PHONY: demo test lint wheel

demo: .venv/installed
	$(BIN)/rage-lightning fit --config configs/rage/demo.yaml --trainer.default_root_dir $(DEMO)
	$(BIN)/rage-lightning report --ckpt_path $(DEMO)/best.ckpt --gallery 12

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel:
	bash .ci/check-wheel $(PYTHON) '$(TORCH)' $(SOURCE)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q '$(TORCH)'
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
