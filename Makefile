# Each target first sets up what it needs. On Debian and Ubuntu that includes system packages.
PYTHON ?= python3
BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
PACKAGES := analysis api cli common db engine protocols stimuli subjects
OPENGL := libegl1 libgl1 libgl1-mesa-dri libglu1-mesa libegl-mesa0
# PyPI's torch for Linux depends on gigabytes of CUDA libraries. This index has a build without them.
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu
HAS_GPU ?= $(shell nvidia-smi -L 2>/dev/null)
INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --constraints requirements.lock

unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench lock install pretrained opengl browser venv-module pyright-links

demo: install
	$(BIN)/wuglab run shape-bias --out runs/demo

test: install .venv/.dev browser
	$(BIN)/pytest -n auto

lint: .venv/.dev pyright-links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --threads 2
	$(BIN)/lint-imports

# The top-level directories install as wuglab.*, and pyright resolves those imports through these links.
pyright-links: .venv/.dev
	@mkdir -p .venv/pyright/wuglab
	@ln -sf $(addprefix ../../../,$(PACKAGES)) .venv/pyright/wuglab

bench: install .venv-peers/.ready
	$(BIN)/python benchmarks/speed.py $(ONLY)

# Pin the latest release of every dependency, for all platforms.
lock: .venv/.ready
	echo uv | $(BIN)/uv pip compile pyproject.toml - --all-extras --universal --upgrade --no-annotate \
		--custom-compile-command "make lock" --quiet --output-file requirements.lock

install: .venv/.ready opengl

pretrained: install
	$(install_cpu_torchvision)
	@$(INSTALL) --python .venv --editable '.[pretrained]'

comma := ,
IS_PYTHON_SUPPORTED = $(shell $(PYTHON) -c "import sys; print(sys.version_info >= ($(subst .,$(comma),$(PYTHON_VERSION))) or '')" 2>/dev/null)
check_python_version = $(if $(IS_PYTHON_SUPPORTED),,$(error wuglab needs Python $(PYTHON_VERSION) or later, and $(PYTHON) is \
	$(or $(shell $(PYTHON) --version 2>/dev/null),not installed). Name a newer one with make PYTHON=python$(PYTHON_VERSION)))

# $(call install_debian_packages,PACKAGES) installs those that are missing, and does nothing on other systems.
define install_debian_packages
	@if command -v apt-get >/dev/null && [ "$$(dpkg-query -W -f='$${db:Status-Status}\n' $(1) 2>/dev/null | grep -cx installed)" -lt $(words $(1)) ]; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && $$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1); \
	fi
endef

opengl:
	$(call install_debian_packages,$(OPENGL))

browser:
	$(call install_debian_packages,chromium xvfb xdotool fonts-dejavu-core)

venv-module:
	$(call install_debian_packages,python3-venv)

# $(call install_cpu_torch,ENVIRONMENT) does nothing where there is a GPU or the index is unreachable.
define install_cpu_torch
	@$(if $(HAS_GPU),true,UV_HTTP_RETRIES=1 $(INSTALL) --python $(1) --no-deps --default-index $(TORCH_CPU_INDEX) torch 2>/dev/null) \
		|| echo "PyTorch's CPU index is unreachable, so torch comes from PyPI with its CUDA libraries (about 3 GB)."
endef

# torchvision loads only beside the same build of torch, so it comes from the CPU index if torch did.
define install_cpu_torchvision
	@if $(BIN)/uv pip freeze --quiet --python .venv | grep -q '^torch==.*+cpu'; then \
		$(INSTALL) --python .venv --no-deps --default-index $(TORCH_CPU_INDEX) torchvision; \
	fi
endef

# A stamp file is written last. Without it the environment is rebuilt, which repairs an interrupted set-up.
.venv/.ready: pyproject.toml requirements.lock
	$(check_python_version)
	@echo "Installing wuglab and its dependencies into .venv"
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || $(MAKE) venv-module
	@$(PYTHON) -m venv --clear .venv
	@$(BIN)/pip install --quiet --constraint requirements.lock uv
	$(call install_cpu_torch,.venv)
	@$(INSTALL) --python .venv --editable .
	@touch $@

.venv/.dev: .venv/.ready
	@mv .venv/.ready .venv/.installing
	$(install_cpu_torchvision)
	@$(INSTALL) --python .venv --editable . --all-extras --requirements pyproject.toml
	@mv .venv/.installing .venv/.ready
	@touch $@

# Miniworld needs pyglet 1.5, so it cannot share an environment with wuglab.
.venv-peers/.ready: .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-peers
	$(call install_cpu_torch,.venv-peers)
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv-peers 'stable-baselines3==2.*' 'miniworld==2.*'
	touch $@
