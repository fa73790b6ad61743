# make          build/foregrad and build/libforegrad.a     make CUDA=1     the same, with the cuda device
# make demo     train and run a detector on made-up data   make gpu-check  prove and time the kernels on a GPU
# make test     the whole test suite                       make lint       formatting, clang-tidy, include order
#
# SANITIZE=1 builds under AddressSanitizer and UBSan, in build/sanitize. OPENMP=0 builds without threads.

BUILD ?= build$(if $(filter 1,$(SANITIZE)),/sanitize)
DEPS := build/deps/usr
OPENMP ?= 1
NVCC ?= nvcc
# Code for sm_80 also runs on sm_86 and sm_89. Cards after sm_90 compile the PTX.
CUDA_ARCHS ?= 75 80 90

MAKEFLAGS += --no-builtin-rules -j$(shell getconf _NPROCESSORS_ONLN)
.DELETE_ON_ERROR:

CXXFLAGS ?= -O2
LANGUAGE := -std=c++20 -I. -isystem $(DEPS)/include
FLAGS := $(LANGUAGE) -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror) -ffp-contract=off
FLAGS += $(if $(filter 1,$(OPENMP)),-fopenmp,-fopenmp-simd -Wno-unknown-pragmas) $(CXXFLAGS)
# The tuned kernels may fuse multiply-adds and evaluate both sides of a branch. They still honour NaN.
KERNEL_FLAGS := -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math
LIBS := -pthread

ifeq ($(SANITIZE),1)
FLAGS += -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
KERNEL_FLAGS += -O1
endif

objects = $(patsubst %,$(BUILD)/obj/%.o,$(sort $(1)))
sources = $(shell find $(1) -name '*.cpp' -o -name '*.cu')
CLI := $(call objects,$(call sources,train/cli))
LIBRARY := $(filter-out $(CLI),$(call objects,$(call sources,engine autograd layers models data train)))
TESTS := $(call objects,$(call sources,tests))

ifeq ($(CUDA),1)
LIBRARY += $(patsubst %.cu,$(BUILD)/obj/%.nvcc.o,$(wildcard engine/cuda/*.cu))
CUDA_LIB ?= $(dir $(realpath $(shell command -v $(NVCC))))../lib64
LIBS += -L$(CUDA_LIB) -Wl,-rpath,$(CUDA_LIB) -lcudart_static -ldl -lrt
NVCC_FLAGS := -std=c++20 -I. -O2 -Xcompiler -Wall,-Wextra $(if $(filter 1,$(WERROR)),-Werror all-warnings)
NVCC_FLAGS += $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch))
NVCC_FLAGS += -gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))
$(BUILD)/obj/engine/device.cpp.o: private FLAGS += -DFG_CUDA
endif

.PHONY: all demo test gpu-check lint format clean FORCE
all: $(BUILD)/foregrad $(BUILD)/libforegrad.a

demo: $(BUILD)/foregrad
	@$< demo --out $(BUILD)/demo

test: $(BUILD)/foregrad_tests $(BUILD)/foregrad
	@FOREGRAD=$(BUILD)/foregrad $<

gpu-check:
	@$(MAKE) --no-print-directory all CUDA=$(if $(filter emu,$(DEVICE)),$(CUDA),1)
	@tests/gpu-check.sh $(BUILD)/foregrad $(or $(DEVICE),cuda) $(or $(OUT),$(BUILD))/gpu-check.json

CODE := $(shell find engine autograd layers models data train tests -regex '.*\.[ch]\(pp\|uh?\)?' 2>/dev/null)
lint: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.cpp %.cu,$(CODE)))
	@clang-format --dry-run --Werror $(CODE)
	.ci/include-order

format:
	@clang-format -i $(CODE)

clean:
	rm -rf $(BUILD)

$(BUILD)/libforegrad.a: $(LIBRARY)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/foregrad: $(CLI) $(BUILD)/libforegrad.a
	@echo "  link  $@"
	@$(CXX) $(FLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/foregrad_tests: $(TESTS) $(BUILD)/libforegrad.a
	@echo "  link  $@"
	@$(CXX) $(FLAGS) $(LDFLAGS) $^ $(addprefix -L,$(wildcard $(DEPS)/lib/*-linux-gnu)) -lgtest $(LIBS) -o $@

# The host compiler builds the .cu files too: that is the emu device.
$(BUILD)/obj/engine/cpu/%.o: private FLAGS += $(KERNEL_FLAGS)
$(BUILD)/obj/tests/%.o $(BUILD)/obj/train/cli/%.o: private FLAGS += -O1
$(BUILD)/obj/%.o: % $(BUILD)/obj/flags | $(BUILD)/obj/deps
	@mkdir -p $(@D) && echo "  c++   $<"
	@$(CXX) $(FLAGS) -MMD -MP -x c++ -c $< -o $@

$(BUILD)/obj/%.nvcc.o: %.cu $(BUILD)/obj/cuda-flags
	@mkdir -p $(@D) && echo "  nvcc  $<"
	@$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/tidy/%.ok: % $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D) && echo "  tidy  $<"
	@clang-tidy --quiet $< -- -x c++ $(LANGUAGE) -Wall -Wextra -fopenmp-simd -fno-caret-diagnostics && touch $@

# These two files change only when the flags do, and then rebuild what depends on them.
remember = mkdir -p $(@D) && (echo '$(1)' | cmp -s - $@ || echo '$(1)' > $@)
$(BUILD)/obj/flags: FORCE
	@$(call remember,$(CXX) $(FLAGS) $(KERNEL_FLAGS))
$(BUILD)/obj/cuda-flags: FORCE
	@$(call remember,$(NVCC_FLAGS))
$(BUILD)/obj/engine/device.cpp.o: $(BUILD)/obj/cuda-flags

$(BUILD)/obj/deps:
	@mkdir -p $(@D) && .ci/deps "$(CXX)" $(dir $(DEPS)) && touch $@

-include $(patsubst %.o,%.d,$(LIBRARY) $(CLI) $(TESTS))
