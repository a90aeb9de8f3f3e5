# Every target sets up .venv first. PYTHON names the interpreter to build it from (3.11 or later).
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run quick paper grid pretrained redraw test lab bench peers notebooks breaks tables

run: $(READY)
	$(BIN)/l2w run demo

quick paper grid pretrained: $(READY)
	$(BIN)/l2w run $@

# Tables and figures from the stored predictions. Nothing is trained.
redraw: $(READY)
	$(BIN)/l2w run paper --only 02 --only 05 --only 06 --out outputs/runs/redraw \
		--set seeds_folder=outputs/paper/seeds --set redraw=true

test: export OMP_NUM_THREADS = 1
test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2
	$(BIN)/pytest --nbval -n 2 notebooks

# Plants mistakes in a copy of the library, one at a time, and shows that nbval notices each.
breaks: $(READY)
	$(BIN)/python tests/planted_breaks.py $(ONLY)

# The manual opens as pages, and a notebook that was only read is saved unchanged.
lab: $(READY)
	$(BIN)/jupyter lab --config=.jupyterlab/server.json notebooks/00_walkthrough.ipynb

bench: $(READY)
	$(BIN)/python -m benchmarks.run $(ONLY)

# TextAttack and OpenAttack, for `make bench` only, in an environment of their own.
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r benchmarks/peers/requirements.txt
	.venv-peers/bin/pip install --quiet --no-deps -r benchmarks/peers/without-dependencies.txt

# Store fresh demo outputs in notebooks/ and outputs/demo/, for GitHub to show and nbval to check.
notebooks: $(READY)
	$(BIN)/python -m l2w_tools.running.refresh

# Write the tables of the README and the report from outputs/paper/.
tables: $(READY)
	$(BIN)/python docs/fill_tables.py

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' requirements.txt)
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@
