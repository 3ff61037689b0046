# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
OUT ?= out/$(firstword $(filter quickstart sdss,$(MAKECMDGOALS)) demo)
IMAGE ?= galaxy-llr
TAG ?= $(shell sed -n 's/^appVersion: //p' charts/galaxy-llr/Chart.yaml)
VARIANTS ?= cpu cuda
DOCKER ?= docker
PLATFORM ?= linux/amd64
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help install demo sdss test test-faults test-installs acceptance validate bench lint docs lock image push submit smoke quickstart manifests test-pods

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: .venv/installed ## Install the llr command as .venv/bin/llr

demo: .venv/installed ## Make the toy universe and run it, into OUT; takes ARGS
	$(BIN)/llr demo --out "$$OUT" $(ARGS)

sdss: .venv/installed ## Download a sample of SDSS and train a reference on it, in OUT; ARGS go to llr init sdss
	$(BIN)/llr init sdss "$$OUT" $(ARGS)
	$(BIN)/llr fetch "$$OUT/study.yaml"
	$(BIN)/llr run "$$OUT/study.yaml" --out "$$OUT"
demo sdss: export OUT := $(OUT)

test: .venv/installed-dev .tools/installed ## Run the tests
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 10

test-faults: .venv/installed-dev .tools/installed ## Kill steps, break storage and damage files; print the counts
	LLR_FAULTS=all CI=true $(BIN)/pytest tests/faults

test-installs: .venv/installed-dev ## Install from a wheel and from git in clean environments, and run each
	$(BIN)/pytest tests/installs

acceptance: .venv/installed-dev ## Check the answers of the whole demo and the real sample
	$(BIN)/pytest tests/acceptance

validate: .venv/installed-validate ## Judge true and impostor simulations in two toy universes; takes ARGS
	$(BIN)/python -m benchmarks.validation $(ARGS)

bench: .venv/installed-bench ## Measure speed beside the baselines; ROWS names some of them
	$(BIN)/python -m benchmarks $(ROWS)

lint: .venv/installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs ## Write the manual's generated parts again, and build it as build/site/index.html
	$(BIN)/python -m docs.generate
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --quiet --conf-dir docs/site --doctree-dir build/doctrees . build/site

image: ## Build IMAGE:TAG and IMAGE:TAG-cuda; takes VARIANTS, EXTRAS, PLATFORM and BASE_IMAGE
	$(foreach variant,$(VARIANTS),$(DOCKER) build --platform $(PLATFORM) --target $(variant) --tag $(call tagged,$(variant)) \
		--build-arg EXTRAS=$(EXTRAS) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) . &&) true

push: image ## Build the images and push them
	$(foreach variant,$(VARIANTS),$(DOCKER) push $(call tagged,$(variant)) &&) true
tagged = $(IMAGE):$(TAG)$(if $(filter cuda,$1),-cuda)

# Locations reach the shell as quoted variables, so that no character in them is taken for syntax.
WHERE = --out "$$OUT" $${NAMESPACE:+--namespace "$$NAMESPACE"} $${RELEASE:+--release "$$RELEASE"} $(ARGS)

submit: .venv/installed ## Start STUDY on Kubernetes, into OUT; takes REFERENCE, DATA_ROOT, NAMESPACE, RELEASE, WAIT=1
	@$(BIN)/llr submit "$${STUDY:?set it to a study file}" $(WHERE) $(if $(filter-out 0,$(WAIT)),--wait) \
		$${REFERENCE:+--reference "$$REFERENCE"} $${DATA_ROOT:+--data-root "$$DATA_ROOT"}

smoke: .venv/installed ## Run the toy universe on Kubernetes, into OUT; takes NAMESPACE and RELEASE
	@$(BIN)/llr smoke $(WHERE)
submit smoke: export OUT := $(OUT)

quickstart: .venv/installed ## Install Argo, MinIO and the chart in CONTEXT, run the toy universe, and copy the report to OUT
	@IMAGE="$(IMAGE)" TAG="$(TAG)" DOCKER="$(DOCKER)" k8s/quickstart.sh "$${CONTEXT:?set it to a context of your kubeconfig}" "$$OUT" $(ARGS)
quickstart: export OUT := $(OUT)

manifests: .venv/installed .tools/installed ## Render k8s/ and the chart's graph again
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python k8s/render.py

test-pods: .venv/installed-dev .tools/installed build/apptainer ## Build the image and run a study as real pods; needs root
	tests/cluster/pods/build.sh "$(CURDIR)/build/pods"
	tests/cluster/pods/isolate.sh $(BIN)/pytest tests/cluster/pods

build/apptainer:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge apptainer

lock: ## Pin the newest dependencies in constraints.txt
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet --editable '.[azure,bench,cuda,dev,docs,gcs,validate]'
	build/lock/bin/pip freeze --exclude-editable > constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or newer is needed; set PYTHON." if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	touch $@

# The real servers that tests start on loopback. Without micromamba, tests look on PATH or skip.
.tools/installed: tests/servers.txt
ifneq ($(shell command -v micromamba),)
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools" --channel conda-forge --file $<
	if command -v npm >/dev/null; then \
		npm install --silent --global --prefix "$(CURDIR)/.tools" --ignore-scripts azurite@3.35.0; fi
	touch $@
else
	@echo "micromamba is absent: tests that need a server from $< will skip unless it is on PATH."
endif
