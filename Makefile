# Each target makes its own virtual environment from the pinned versions in requirements/.
PYTHON ?= python3
RUN := .venv/bin
DEV := .venv-dev/bin

.PHONY: report test bench lock

report: .venv/ready
	for study in schedule_p_insurer schedule_p; do \
	  $(RUN)/cdrtest run configs/$$study.toml --out reports/$$study --overwrite && \
	  cp reports/$$study/summary.md reports/$$study.md || exit; \
	done

test: .venv-dev/ready
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(DEV)/pytest -n auto --maxprocesses 4 -q

bench: .venv-dev/ready
	$(DEV)/python -m benchmarks.peers

.venv/ready: requirements/run.txt
.venv-dev/ready: requirements/dev.txt
# ibnr declares Python below 3.13, but the kernels that the tests use run on later ones.
.venv-dev/ready: PIP_FLAGS := --ignore-requires-python
.venv/ready .venv-dev/ready: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet $(PIP_FLAGS) -r $(filter requirements/%,$^)
	$(@D)/bin/pip install --quiet --no-deps --editable .
	touch $@

# Needs uv.
LOCK := uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(LOCK) --group dev -o requirements/dev.txt
	$(LOCK) -c requirements/dev.txt -o requirements/run.txt
