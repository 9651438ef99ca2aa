# The core's own tests: plain, under sanitizers, on emulated processors, and fuzzed.

FUZZ_RUNS ?= 10000000
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: test-core test-asan test-tsan test-aarch64 test-arm test-no-avx fuzz

# $(call build,FOLDER,TARGET,OPTIONS)
define build
cmake -S . -B build/$1 -G Ninja --log-level=WARNING -DACCLIMATE_TESTS=ON $3
cmake --build build/$1 --target $2
endef

# $(call check,FOLDER,OPTIONS[,EMULATOR])
define check
$(call build,$1,core_tests,$2)
cd build/$1 && $3 tests/core/core_tests
endef

sanitized = -DBUILD_SHARED_LIBS=OFF -DCMAKE_BUILD_TYPE=None \
	-DCMAKE_C_FLAGS='-O1 $1' -DCMAKE_CXX_FLAGS='-O1 -g1 $1'
cross = -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$1 -DCMAKE_EXE_LINKER_FLAGS=-static \
	-DBUILD_SHARED_LIBS=OFF -DCMAKE_C_COMPILER=$2-gcc -DCMAKE_CXX_COMPILER=$2-g++
ADDRESS := -fsanitize=address -fsanitize=undefined -fsanitize=float-cast-overflow \
	-fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
CLANG := -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++

test-core: install
	$(call check,core,)

test-asan: install
	$(call check,asan,$(call sanitized,$(ADDRESS)))

# GCC's thread sanitizer cannot start where addresses are widely randomised.
test-tsan: install
	$(call check,tsan,$(call sanitized,-fsanitize=thread),setarch -R)

test-aarch64: install
	$(call check,aarch64,$(call cross,aarch64,aarch64-linux-gnu),qemu-aarch64)

test-arm: install
	$(call check,arm,$(call cross,arm,arm-linux-gnueabihf),qemu-arm)

test-no-avx: install
	$(call check,core,,qemu-x86_64 -cpu Nehalem)

fuzz: install
	$(call build,fuzz,fuzz_loader,$(CLANG) $(call sanitized,$(ADDRESS) -fsanitize=fuzzer-no-link))
	mkdir -p build/fuzz/corpus
	build/fuzz/tests/core/fuzz_loader -runs=$(FUZZ_RUNS) -max_len=1024 -timeout=5 \
		-artifact_prefix=build/fuzz/ build/fuzz/corpus tests/core/fuzz-seeds
