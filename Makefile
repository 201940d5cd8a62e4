# Prefer the Python version that every extra supports, and fall back to python3.
PREFERRED = python$(shell cat .python-version)
PYTHON ?= $(shell $(PREFERRED) -V >/dev/null 2>&1 && echo $(PREFERRED) || echo python3)
# Options for installing torch, such as the index of its CPU-only build.
TORCH_PIP_OPTIONS ?=
# pip or uv. uv is several times faster, but does not read pip's configuration.
INSTALLER ?= pip
# Project variables, such as --vars.gpu 0.
VARS ?=

RUN = .venv/bin/python -m
INSTALL = $(RUN) $(if $(filter uv,$(INSTALLER)),uv) pip install
PYTEST = $(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Without cached bytecode, every subprocess of a test would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-fast lint docs benchmark gpu

run: .venv/for-run
	$(RUN) spacy project run all . $(VARS)

test: .venv/for-tests
	$(PYTEST) --cov $(ARGS)

test-fast: .venv/for-tests
	$(PYTEST) -m "not slow" $(ARGS)

lint: .venv/for-tests
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy spacy_crf_ner
	.venv/bin/lint-imports --no-cache

# Zensical's strict mode fails on a broken link, but not on Griffe's docstring warnings.
docs: .venv/for-tests
	log=$$($(RUN) zensical build --clean --strict 2>&1); status=$$?; echo "$$log"; \
		[ $$status = 0 ] && ! echo "$$log" | grep -q "^griffe:"

benchmark: .venv/for-tests
	$(RUN) benchmarks $(ARGS)

gpu: .venv/for-tests
	$(INSTALL) cupy-cuda$$(.venv/bin/python -c "import torch; print(torch.version.cuda[:2])")x
	$(RUN) pytest tests/test_gpu.py tests/test_gpu_pipelines.py tests/layers tests/crf
	$(RUN) benchmarks gpu

# Torch is installed first, so that TORCH_PIP_OPTIONS selects its build.
.venv/for-run: setup.cfg
	.venv/bin/python -c "import sys; sys.exit(sys.version_info < (3, 14))" 2>/dev/null \
		|| $(PYTHON) -m venv --clear .venv
	$(RUN) pip install $(INSTALLER)
	$(INSTALL) --upgrade torch $(TORCH_PIP_OPTIONS)
	$(INSTALL) -e ".[transformers,documents,parquet,int8,elmo]"
	touch $@

.venv/for-tests: .venv/for-run
	$(INSTALL) -e ".[dev,tensorboard,ray,presidio]"
	touch $@
