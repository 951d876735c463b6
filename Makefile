# Short commands over CMake. All but `all` and `install` first install what they need, on Debian or Ubuntu.

BUILD ?= build
VENV ?= .venv
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
MINUTES ?= 30

export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1
export CCACHE_SLOPPINESS := pch_defines,time_macros
# PoCL aborts where /sys is not mounted, as in a bare chroot. With no driver, the tests that need one are skipped.
ifeq ($(wildcard /sys/devices/system/cpu),)
export OCL_ICD_VENDORS := /dev/null
endif
# In the recipe, so that it sees what the set-up has just installed. Both count only for a new build folder.
CONFIGURE = $$(command -v ninja >/dev/null && echo env CMAKE_GENERATOR=Ninja) \
	$$(command -v ccache >/dev/null && echo env CMAKE_CXX_COMPILER_LAUNCHER=ccache) \
	cmake -S . -B $(BUILD) --log-level=NOTICE $(CMAKE_FLAGS)
WITH_PYTHON = -DULNA_BUILD_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python
# Its argument is the sanitizer, which also names the folder.
CONFIGURE_SANITIZED = CXX=clang++-19 cmake -S . -B $(BUILD)/$(1) -G Ninja --log-level=NOTICE -DULNA_SANITIZE=$(1) \
	-DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_BUILD_TYPE=Unoptimised -DULNA_BUILD_TESTS=ON $(CMAKE_FLAGS)

.PHONY: all install deb setup package demo test test-all test-hub test-litert-torch test-wheel test-ray test-clang \
	test-sanitized test-sanitized-subset fuzz lint bench bench-served bench-decode bench-sweep \
	bench-frames bench-kernels bench-gpu model-arm clean
.NOTPARALLEL:

all:
	@$(CONFIGURE)
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_cli ulna_plugins armnn armnnTfLiteParser armnnOnnxParser \
		armnnDelegate tensorflowlite_c

install: all
	cmake --install $(BUILD) --prefix $(abspath $(PREFIX))

deb: setup all
	@scripts/setup deb
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

setup:
	@scripts/setup build

# The Python package, laid out in $(BUILD)/python.
package:
	@scripts/setup build test
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@$(CONFIGURE) $(WITH_PYTHON)
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_wheel_content

demo: setup all
	@examples/demo/run.sh $(BUILD)/ulna

test:
	@scripts/setup build test
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@scripts/python-env $(BUILD)/tosa-venv tests/python/tosa-requirements.txt
	@$(CONFIGURE) -DULNA_BUILD_TESTS=ON $(WITH_PYTHON)
	@cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	ULNA=$(abspath $(BUILD))/ulna ULNA_TEST_CACHE=$(abspath $(BUILD)) \
		$(VENV)/bin/python -m pytest -q --numprocesses $(JOBS) --dist loadfile

# What CI runs, and then the slower checks: other compilers, sanitizers, CPUs and backends, and the wheel.
test-all:
	.ci/run all

# Real exports from Hugging Face, and the examples that use them. It downloads PyTorch, into an environment of its
# own, and six models.
test-hub:
	@scripts/setup build test
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@scripts/python-env $(BUILD)/hub-venv tests/python/requirements.txt tests/hub/requirements.txt \
		examples/chat/requirements.txt examples/transcribe/requirements.txt
	@$(CONFIGURE) -DULNA_BUILD_TESTS=ON $(WITH_PYTHON)
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_wheel_content ulna_calls ulna_lengths
	ULNA=$(abspath $(BUILD))/ulna ULNA_HUB_MODELS=$(abspath $(BUILD))/hub \
		PYTHONPATH=$(abspath tests/python):$(abspath bench):$(abspath $(BUILD))/python \
		$(BUILD)/hub-venv/bin/python -m pytest -q tests/hub

# Decoders that litert-torch exports. It downloads PyTorch and TensorFlow, into an environment of its own.
test-litert-torch:
	@scripts/setup build test
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@scripts/python-env $(BUILD)/litert-torch-venv tests/litert_torch/requirements.txt
	@$(CONFIGURE) $(WITH_PYTHON)
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_python
	$(BUILD)/litert-torch-venv/bin/python tests/litert_torch/export_decoder.py $(BUILD)/decoders
	ULNA_DECODERS=$(abspath $(BUILD))/decoders PYTHONPATH=$(abspath $(BUILD))/python:tests/python \
		$(VENV)/bin/python -m pytest -q tests/litert_torch

# The sdist, the wheel and `pip install git+file://`, outside the checkout. The first two are left in $(BUILD)/dist.
test-wheel:
	@scripts/setup build test
	CMAKE_FLAGS="$(CMAKE_FLAGS)" scripts/check-wheel $(BUILD)/dist

# The Ray Data example, on a local Ray. Ray is large, so it has an environment of its own.
test-ray:
	@scripts/setup build test
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@scripts/python-env $(BUILD)/ray-venv examples/ray_batch/requirements.txt tests/ray_example/requirements.txt
	@$(CONFIGURE) $(WITH_PYTHON)
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_wheel_content
	PYTHONPATH=$(abspath $(BUILD))/python $(BUILD)/ray-venv/bin/python -m pytest -q tests/ray_example

# Clang, static libraries and each source and public header on its own, unoptimised so that it is quick.
# HEADERS may name a prefix that has other releases of the header libraries.
test-clang:
	@scripts/setup build test clang
	@scripts/python-env $(VENV) tests/python/requirements.txt
	CXX=clang++-19 cmake -S . -B $(BUILD)/clang -G Ninja --log-level=NOTICE -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
		-DCMAKE_BUILD_TYPE=Unoptimised -DBUILD_SHARED_LIBS=OFF -DULNA_UNITY=OFF -DCMAKE_PREFIX_PATH=$(HEADERS) $(CMAKE_FLAGS)
	@cmake --build $(BUILD)/clang --parallel $(JOBS)
	CXX=clang++-19 ULNA=$(abspath $(BUILD))/clang/ulna $(VENV)/bin/python -m pytest -q \
		tests/python/test_demo.py tests/python/test_packages.py
	find include -type f | xargs -P $(JOBS) -I HEADER clang++-19 -std=c++17 -pedantic -Wall -Wextra -Wshadow -Werror \
		-fsyntax-only -Iinclude -include HEADER -x c++ /dev/null
	find include -type f ! -path 'include/ulna/*' ! -path 'include/arm_compute/*' | xargs -P $(JOBS) -I HEADER clang++-19 \
		-std=c++14 -pedantic -Wall -Wextra -Wshadow -Werror -fsyntax-only -Iinclude -include HEADER -x c++ /dev/null

# The compiler, the runtime and the readers on bad files, under ASan and UBSan.
test-sanitized-subset:
	@scripts/setup build test sanitize
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@$(call CONFIGURE_SANITIZED,address)
	@cmake --build $(BUILD)/address --parallel $(JOBS) --target ulna_cli ulna_tests
	scripts/test-sanitized $(BUILD) $(VENV)/bin/python $(JOBS) subset

# Those, the kernels and every operator under ASan and UBSan, and what uses threads under TSan.
test-sanitized:
	@scripts/setup build test sanitize
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@$(call CONFIGURE_SANITIZED,address)
	@cmake --build $(BUILD)/address --parallel $(JOBS) --target ulna_cli ulna_calls ulna_tests ulna_kernel_tests ulna_fuzzers \
		ulna_armnn_tests ulna_armnn_layers
	@$(call CONFIGURE_SANITIZED,thread)
	@cmake --build $(BUILD)/thread --parallel $(JOBS) --target ulna_thread_tests ulna_kernel_tests
	scripts/test-sanitized $(BUILD) $(VENV)/bin/python $(JOBS)

# The tests leave the seeds.
fuzz: test-sanitized
	scripts/fuzz $(BUILD)/address $(MINUTES) $(ARGS)

lint:
	@scripts/setup build test lint bench
	@scripts/python-env $(VENV) tests/python/requirements.txt scripts/lint-requirements.txt
	@$(CONFIGURE) -DULNA_BUILD_TESTS=ON -DULNA_BUILD_BENCHMARKS=ON $(WITH_PYTHON)
	@scripts/lint $(BUILD) $(VENV)

bench: setup all
	@scripts/setup python
	bench/run --ulna $(BUILD)/ulna $(ARGS)
	$(if $(ARGS),,@$(MAKE) --no-print-directory bench-served)

# Real models with sizes that vary, through the Python package. It downloads them.
bench-served: package
	PYTHONPATH=$(abspath $(BUILD))/python bench/run served $(ARGS)

# SmolLM2's tokens a second. Its exports must be made first: see bench/README.md.
bench-decode: package
	PYTHONPATH=$(abspath $(BUILD))/python bench/run decode $(ARGS)

# Each primitive by itself, over many shapes and types.
bench-sweep: package
	PYTHONPATH=$(abspath $(BUILD))/python bench/run sweep $(ARGS)

# A camera's frame made into an input, beside OpenCV.
bench-frames: package
	PYTHONPATH=$(abspath $(BUILD))/python bench/run frames

bench-kernels:
	@scripts/setup build bench
	@$(CONFIGURE) -DULNA_BUILD_BENCHMARKS=ON
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_kernel_bench
	$(BUILD)/ulna_kernel_bench $(ARGS)

# GpuAcc's tiled kernel against CLBlast, on the six networks.
bench-gpu:
	@scripts/setup build test bench
	@scripts/python-env $(VENV) tests/python/requirements.txt
	@$(CONFIGURE) -DULNA_BUILD_BENCHMARKS=ON
	@cmake --build $(BUILD) --parallel $(JOBS) --target ulna_gpu_bench
	@$(VENV)/bin/python bench/write_networks.py $(BUILD)/bench/gpu --precision fp32
	$(BUILD)/ulna_gpu_bench $(BUILD)/bench/gpu/*.tflite

model-arm:
	@scripts/setup build python cross model
	scripts/model-arm.py $(ARGS)

clean:
	rm -rf $(BUILD)
