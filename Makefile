PYTHON ?= python3
PROMTOOL ?= promtool
BIN := .venv/bin
READY := .venv/.ready

# The tests start some hundred processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

# What users install, run and upgrade from. These tests start commands, sandboxes and releases, which takes minutes.
DELIVERY := $(addprefix tests/integration/,deploy cli sandbox/test_lifecycle.py \
	test_compatibility.py worker_deployment/test_released_worker.py waves/test_clusters.py)

.PHONY: demo test test-delivery test-node node lint bench bench-databases chaos chaos-etcd fuzz simulate histories manifests docs alerts image-steps checkout

demo: $(READY)
	$(BIN)/steadyroll demo

# More processes than cores, since end-to-end tests mostly wait. GOGC trades the servers' memory for time.
test: $(READY)
	GOGC=400 $(BIN)/pytest -n 4 $(addprefix --ignore=,$(DELIVERY)) $(ARGS)

test-delivery: $(READY)
	GOGC=400 $(BIN)/pytest -n 4 $(DELIVERY) $(ARGS)

# Both run as root, so they write no bytecode or test cache into the checkout.
test-node: $(READY)
	GOGC=400 PYTHONDONTWRITEBYTECODE=1 $(BIN)/python -m tests.node -p no:cacheprovider $(ARGS)

node: $(READY)
	GOGC=400 PYTHONDONTWRITEBYTECODE=1 $(BIN)/python -m tests.node.hold $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement bench/requirements.txt
	$(BIN)/python -m bench $(ARGS)

bench-databases: $(READY)
	GOGC=400 PYTHONDONTWRITEBYTECODE=1 $(BIN)/python -m bench.databases $(ARGS)

chaos: $(READY)
	$(BIN)/python -m tests.faults.chaos $(ARGS)

chaos-etcd: $(READY)
	GOGC=400 PYTHONDONTWRITEBYTECODE=1 $(BIN)/python -m tests.node.chaos $(ARGS)

fuzz: $(READY)
	$(BIN)/python -m tests.unit.model.fuzz $(ARGS)

simulate: $(READY)
	$(BIN)/python -m tests.faults.simulation $(ARGS)

histories: $(READY)
	$(BIN)/python -m tests.replay.record $(ARGS)

manifests: $(READY)
	$(BIN)/python -m tests.integration.deploy.chart

docs: $(READY)
	$(BIN)/python -m tests.docs.generate

alerts:
	$(PROMTOOL) check rules deploy/prometheus/alerts.yaml
	$(PROMTOOL) test rules tests/integration/deploy/alerts.yaml

image-steps: $(READY)
	$(BIN)/python -m tests.integration.deploy.image

$(READY): requirements-dev.txt pyproject.toml | checkout
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "steadyroll needs Python 3.11 or newer, and $(PYTHON) is not. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)" >&2; \
		exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt --editable .
	@touch $@

checkout:
	@test -L src/steadyroll/workflows -a -L src/steadyroll/activities -a -L src/steadyroll/worker.py || { \
		echo "The symlinks in src/steadyroll are plain files here. Clone again with: git clone -c core.symlinks=true" >&2; \
		exit 1; }
