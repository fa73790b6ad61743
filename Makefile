# make          foregrad, emucc and libforegrad.a          make CUDA=1     the same, with the cuda device
# make demo     train both models on made-up data          make gpu-check  prove and time the kernels on a GPU
# make test     the whole test suite                       make lint       formatting, clang-tidy, include order
# make bench    time it beside PyTorch, OpenBLAS and BLIS
# make install  into PREFIX [/usr/local]                   make dist       build/foregrad_*.deb
# make labs OUT=DIR [OPEN=1]     the student trees; `make autograders` writes their Gradescope bundles
#
# SANITIZE=1 builds under AddressSanitizer and UBSan, in build/sanitize.

BUILD ?= build$(if $(filter 1,$(SANITIZE)),/sanitize)
DEPS := build/deps/usr
NVCC ?= nvcc
# emucc runs during the build, so a cross build needs this machine's compiler for it.
HOST_CXX ?= $(CXX)
TARGET_CXX := $(CXX)
# Code for sm_80 also runs on sm_86 and sm_89. Cards after sm_90 compile the PTX.
CUDA_ARCHS ?= 75 80 90

MAKEFLAGS += --no-builtin-rules $(if $(filter 0,$(MAKELEVEL)),-j$(shell getconf _NPROCESSORS_ONLN))
.DELETE_ON_ERROR:

CXXFLAGS ?= -O2
LANGUAGE := -std=c++20 -I. -I$(BUILD)/include -isystem $(DEPS)/include
FLAGS := $(LANGUAGE) -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror) -ffp-contract=off
FLAGS += -Wno-psabi -Wno-unknown-warning-option -Wno-subobject-linkage # GCC takes a unit's files for headers
FLAGS += -fopenmp-simd $(CXXFLAGS)
# The tuned kernels may fuse multiply-adds and evaluate both sides of a branch. They still honour NaN.
KERNEL_FLAGS := -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math -Wno-pass-failed
LIBS := -L$(DEPS)/lib/$(shell $(CXX) -dumpmachine | sed s/-pc-/-/) -lminizip -lz -lcsv -lutf8proc -lpugixml -ldl -pthread
LMDB = $(shell $(CXX) $(LANGUAGE) -E -include lmdb.h -x c++ /dev/null >/dev/null 2>&1 && echo -llmdb)

ifeq ($(SANITIZE),1)
FLAGS += -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
KERNEL_FLAGS += -O1
$(BUILD)/obj/engine/%.o: private FLAGS += -O1
endif

# Most compile time goes into shared headers, so the .cpp files of a folder are compiled as one unit. That is only
# for speed: each file also compiles alone, and does so if two use one private name. Kernels and examples always
# stand alone. So do the files of APART, so that a program that uses only the public headers needs no other library.
CODE := $(shell find engine autograd layers models data train tests docs -name '*.cpp' -o -name '*.h' -o -name '*.cu*')
APART := data/video/image.cpp data/video/image_headers.cpp train/optimizer.cpp data/digest.cpp data/hub.cpp data/terminal.cpp
APART += train/cli/commit.cpp
BUILT := $(filter-out $(wildcard tests/emucc/*/*),$(CODE))
ALONE := $(filter %.cu engine/cpu/%.cpp docs/%.cpp tests/api/%.cpp,$(BUILT)) $(APART)
UNITS := $(ALONE) $(addsuffix all.cpp,$(sort $(dir $(filter-out $(ALONE),$(filter %.cpp,$(BUILT))))))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))
CLI := $(call objects,$(filter train/cli/%,$(UNITS)))
TESTS := $(call objects,$(filter-out tests/labs/% tests/api/%,$(filter tests/%,$(UNITS))))
LIBRARY := $(call objects,$(filter-out engine/emu/emucc/% train/cli/% tests/% docs/%,$(UNITS)))
DRIVER := $(call objects,engine/emu/emucc/all.cpp)
EMULATOR := $(call objects,engine/emu/all.cpp)
EMUCC := $(BUILD)/emucc $(BUILD)/lib/emucc/libemucc.a

# The units that declare kernels are told which devices the build has.
DISPATCH := $(BUILD)/obj/engine/all.cpp.o $(BUILD)/obj/autograd/all.cpp.o
$(DISPATCH): private FLAGS += -DFG_EMU

ifeq ($(CUDA),1)
LIBRARY += $(patsubst %.cu,$(BUILD)/obj/%.nvcc.o,$(wildcard engine/cuda/*.cu))
CUDA_ROOT := $(dir $(realpath $(shell command -v $(NVCC))))..
CUDA_LIB ?= $(dir $(firstword $(wildcard $(addsuffix /libcudart_static.a,$(addprefix $(CUDA_ROOT)/,lib64 lib targets/*/lib))) $(CUDA_ROOT)/lib64/))
# nvcc's host compiler. Relaxed constexpr lets a kernel call std::min, as it can on emu.
NVCC_CXX ?= $(lastword $(filter-out -%,$(CXX)))
LIBS += -L$(CUDA_LIB) -Wl,-rpath,$(CUDA_LIB) -lcudart_static -lrt
NVCC_FLAGS := -std=c++20 -I. -O2 -ccbin $(NVCC_CXX) -lineinfo --expt-relaxed-constexpr -Xcompiler -Wall,-Wextra $(if $(filter 1,$(WERROR)),-Werror all-warnings)
NVCC_FLAGS += $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch))
NVCC_FLAGS += -gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))
$(DISPATCH): private FLAGS += -DFG_CUDA
endif

.PHONY: all demo test api bench labs autograders install dist gpu-check fuzz lint alone format clean FORCE
all: $(BUILD)/foregrad $(BUILD)/libforegrad.a $(EMUCC) $(BUILD)/include/foregrad/foregrad.h

demo: $(BUILD)/foregrad
	@$< demo --out $(BUILD)/demo

test: $(BUILD)/foregrad_tests $(BUILD)/foregrad $(BUILD)/live $(EMUCC) $(if $(GTEST_FILTER),,api)
	@FOREGRAD=$(BUILD)/foregrad tests/run.sh $<

# Programs that see only the installed headers, and link no library but ours.
api: $(patsubst tests/%.cpp,$(BUILD)/%,$(wildcard tests/api/*.cpp))
	@for program in $^; do $$program >/dev/null || { echo "$$program failed"; exit 1; }; done
$(BUILD)/api/%: tests/api/%.cpp $(wildcard tests/api/*.h docs/examples/*) $(BUILD)/include/foregrad/foregrad.h $(BUILD)/libforegrad.a
	@mkdir -p $(@D) && echo "  c++   $<"
	@$(CXX) $(filter-out -I.,$(FLAGS)) -O0 -c $< -o $@.o
	@$(CXX) $(FLAGS) $(LDFLAGS) $@.o $(BUILD)/libforegrad.a $(filter -L% -Wl% -lcudart_static -lrt -ldl -pthread,$(LIBS)) -o $@
$(BUILD)/api/readme $(BUILD)/alone/tests/api/readme.cpp.ok $(call objects,tests/api/readme.cpp): $(BUILD)/include/readme.h
$(BUILD)/include/readme.h: README.md
	@mkdir -p $(@D) && sed -n '/^```cpp/,/^```$$/p' $< | sed '/^```/d; s/int main()/void readme()/' >$@

gpu-check:
	@$(MAKE) --no-print-directory all CUDA=$(if $(filter emu,$(DEVICE)),$(CUDA),1)
	@tests/gpu-check.sh $(BUILD)/foregrad $(or $(DEVICE),cuda) $(or $(OUT),$(BUILD))/gpu-check.json

# PYTHON must have PyTorch. BENCH holds more arguments, such as --cases gemm.
bench: $(BUILD)/foregrad
	@$(or $(PYTHON),python3) tests/bench/peers.py $< $(BENCH)

labs autograders:
	@python3 -B tests/labs/trees.py "$(or $(OUT),$(error Say where, with OUT=DIR))" $(if $(filter 1,$(OPEN)),--open) $(if $(filter autograders,$@),--gradescope)

PREFIX ?= /usr/local
install: all
	@./make-install.sh $(BUILD) "$(DESTDIR)" "$(abspath $(PREFIX))" $(LIBS) $(LMDB)

dist:
	@rm -rf $(BUILD)/deb && $(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb PREFIX=/usr >/dev/null
	@./make-deb.sh $(BUILD)/deb $(BUILD)

AS_CUDA := -isystem engine/emu/include -D__CUDACC__ -D__EMUCC__

# The headers as they are installed: those that users include, and all that those include.
PUBLIC := train/foregrad.h train/foregrad_run.h train/foregrad_cuda.h
$(BUILD)/include/foregrad/foregrad.h: $(filter-out tests/%,$(filter %.h %.cuh,$(CODE)))
	@rm -rf $(@D) && for header in $$($(CXX) -std=c++20 -I. $(AS_CUDA) -MM -x c++ $(PUBLIC) | tr ' ' '\n' | grep -E '\.(h|cuh)$$' | sort -u); do \
	  copy=$(@D)/$$(echo $$header | sed -E 's|^train/(foregrad)|\1|; s|^foregrad_||'); mkdir -p $${copy%/*}; \
	  sed 's|^#include "|&foregrad/|' $$header >$$copy; done
$(call objects,$(filter docs/% tests/api/%,$(UNITS))): $(BUILD)/include/foregrad/foregrad.h

# libFuzzer on the parsers, which Clang builds with the sanitizers.
FUZZED := $(patsubst %,$(BUILD)/fuzz/%.o,$(filter data/% tests/fuzz/%,$(UNITS)))
fuzz: $(FUZZED) $(BUILD)/libforegrad.a
	@clang++ -fsanitize=fuzzer,address,undefined $^ $(LIBS) $(LMDB) -o $(BUILD)/fuzz/parsers
	@mkdir -p $(BUILD)/fuzz/corpus
	$(BUILD)/fuzz/parsers -max_total_time=$(or $(FUZZ_SECONDS),600) -timeout=5 -artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/corpus tests/fuzz/seeds

$(BUILD)/fuzz/%.o: $(BUILD)/units/% $(BUILD)/obj/%.o
	@mkdir -p $(@D) && clang++ $(LANGUAGE) -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -c $< -o $@

# clang-tidy spends its time in library headers, so it reads each of these trees at once, unless private names
# clash in it. The labs' own program stays apart.
TIDY_TREES := train tests data engine/cpu engine/cuda models
TIDY_JOINED := $(filter-out tests/labs/% tests/api/% tests/%.cu,$(filter $(TIDY_TREES:=/%),$(UNITS)))
tidy_units = $(or $(filter $(1)/%,$(TIDY_JOINED)),$(1))
lint: $(patsubst %,$(BUILD)/tidy/%.ok,$(TIDY_TREES) $(filter-out $(TIDY_JOINED),$(UNITS)))
	@clang-format --dry-run --Werror $(CODE)
	.ci/include-order
	python3 tests/docs.py

format:
	@clang-format -i $(CODE)

clean:
	rm -rf $(BUILD)

$(BUILD)/libforegrad.a: $(LIBRARY)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/foregrad: $(CLI) $(BUILD)/libforegrad.a
	@echo "  link  $@"
	@$(CXX) $(FLAGS) $(LDFLAGS) $^ $(LIBS) $(LMDB) -o $@

$(BUILD)/live: $(call objects,docs/examples/live.cpp) $(BUILD)/libforegrad.a
	@echo "  link  $@"
	@$(CXX) $(FLAGS) $(LDFLAGS) $^ $(LIBS) $(LMDB) -o $@

$(BUILD)/foregrad_tests: $(TESTS) $(BUILD)/libforegrad.a
	@echo "  link  $@"
	@$(CXX) $(FLAGS) $(LDFLAGS) $^ -lgtest $(LIBS) $(LMDB) -o $@

# emucc finds its headers and the emulator in lib/emucc. Every program links that, so it has no sanitizers.
$(BUILD)/emucc: $(DRIVER) | $(BUILD)/lib/emucc/libemucc.a
	@echo "  link  $@"
	@$(HOST_CXX) $(LDFLAGS) $^ -o $@
	@mkdir -p $(@D)/lib/emucc/bin && ln -sf ../../../emucc $(@D)/lib/emucc/bin/nvcc
	@ln -sfn "$(CURDIR)/engine/emu/include" $(@D)/lib/emucc/include

$(BUILD)/lib/emucc/libemucc.a: $(EMULATOR)
	@mkdir -p $(@D) && rm -f $@ && $(AR) rcs $@ $^

$(DRIVER): private override CXX := $(HOST_CXX)
$(DRIVER): private FLAGS += -O1 -fno-sanitize=all -DEMUCC_CXX='"$(TARGET_CXX)"'
$(EMULATOR): private FLAGS += -O2 -g0 -fno-sanitize=all -fPIC -fno-semantic-interposition

# emucc builds the .cu files: that is the emu device.
$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/emucc $(filter engine/emu/include/%,$(CODE)) $(BUILD)/obj/flags | $(BUILD)/obj/deps
	@mkdir -p $(@D) && echo "  emucc $<"
	@$(BUILD)/emucc $(LANGUAGE) $(addprefix -Xcompiler ,$(filter -W% -ffp-%,$(FLAGS))) -MMD -MP -c $< -o $@

$(BUILD)/obj/engine/cpu/%.o: private FLAGS += $(KERNEL_FLAGS)
$(BUILD)/obj/tests/%.o $(BUILD)/obj/docs/%.o $(BUILD)/obj/train/cli/%.o: private FLAGS += -O0
$(BUILD)/obj/%.o: $(BUILD)/units/% $(BUILD)/obj/flags | $(BUILD)/obj/deps
	@mkdir -p $(@D) && echo "  c++   $(*:all.cpp=)"
	@LC_ALL=C $(CXX) $(FLAGS) -MMD -MP -x c++ -c $< -o $@ $(UNLESS_NAMES_CLASH) $(EACH_FILE_ALONE)

# Ends the recipe with the command's own messages and status, unless two files of its unit have one private name.
UNLESS_NAMES_CLASH = >$@.log 2>&1; status=$$?; \
  grep -qE 'error: .*(redefinition|redeclar|ambigu|conflicting|cannot be overloaded)' $@.log || { cat $@.log >&2; exit $$status; };
files_in = $$(cut -d'"' -f2 $(1))
EACH_FILE_ALONE = rm -rf $@.parts && mkdir $@.parts && \
  for file in $(call files_in,$<); do $(CXX) $(FLAGS) -c $$file -o $@.parts/$${file\#\#*/}.o || exit; done && \
  $(CXX) $(FLAGS) -MM -MP -MT $@ -MF $(@:.o=.d) -x c++ $< && $(CXX) -r -nostdlib $@.parts/*.o -o $@

$(BUILD)/obj/%.nvcc.o: %.cu $(BUILD)/obj/cuda-flags
	@mkdir -p $(@D) && echo "  nvcc  $<"
	@$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

# clang-tidy reads a .cu file as C++, with each launch turned into a call.
AS_CALL := 's/(\w+(<[^;()<>]*>)?)\s*<<<([^;]*)>>>/(void)__emu::Launch("", \3), \1/g'
TIDY_SOURCES = $(foreach unit,$(call tidy_units,$*),$(if $(filter %.cu,$(unit)),$(unit),$(call files_in,$(BUILD)/units/$(unit))))
tidy = for source in $(1); do case $$source in *.cu) cat $$source;; *) printf $(INCLUDE) $$source;; esac; done | \
  sed -zE $(AS_CALL) >$@.cpp && clang-tidy --quiet --config-file=.clang-tidy $@.cpp -- $(LANGUAGE) \
  $(if $(filter %.cu,$(call tidy_units,$*)),$(AS_CUDA) -include cuda_runtime.h) -DEMUCC_CXX='""' -Wall -Wextra -fopenmp-simd -fno-caret-diagnostics
.SECONDEXPANSION:
$(BUILD)/tidy/%.ok: $$(call objects,$$(call tidy_units,$$*)) .clang-tidy
	@mkdir -p $(@D) && echo "  tidy  $(*:all.cpp=)"
	@$(call tidy,$(TIDY_SOURCES)) $(UNLESS_NAMES_CLASH) for file in $(TIDY_SOURCES); do $(call tidy,$$file) || exit; done
	@touch $@

# Every source file and header by itself, for .ci/thorough. emucc and nvcc already take each .cu file alone,
# with the headers that only those include.
alone: $(patsubst %,$(BUILD)/alone/%.ok,$(filter-out engine/emu/include/% engine/emu/cudnn.h engine/emu/nccl.h %_cuda.h $(wildcard tests/emucc/*/*),$(filter %.cpp %.h,$(CODE))))
$(BUILD)/alone/%.ok: % $(BUILD)/include/foregrad/foregrad.h FORCE | $(BUILD)/obj/deps
	@printf $(INCLUDE) $< | $(CXX) $(FLAGS) -DEMUCC_CXX='""' -fsyntax-only -x c++ -

# These files change only when their content would, and then rebuild what depends on them.
remember = mkdir -p $(@D) && (printf $(1) | cmp -s - $@ || printf $(1) > $@)
INCLUDE := '\#include "%s"\n'
$(addprefix $(BUILD)/units/,$(UNITS)): $(BUILD)/units/%: FORCE
	@$(call remember,$(INCLUDE) $(or $(filter $*,$(ALONE)),$(filter-out $(ALONE),$(sort $(wildcard $(*:all.cpp=*.cpp))))))
$(BUILD)/obj/flags: FORCE
	@$(call remember,'%s ' $(CXX) $(FLAGS) $(KERNEL_FLAGS))
$(BUILD)/obj/cuda-flags: FORCE
	@$(call remember,'%s ' $(NVCC_FLAGS))
$(DISPATCH): $(BUILD)/obj/cuda-flags

# Runs record the commit, with "-dirty" after it if a tracked file has changed.
COMMIT := $(or $(if $(wildcard .git),$(shell git describe --always --dirty --abbrev=12 --exclude='*' 2>/dev/null)),unknown)
$(BUILD)/obj/commit: FORCE
	@$(call remember,'%s' $(COMMIT))
$(call objects,train/cli/commit.cpp): $(BUILD)/obj/commit
$(call objects,train/cli/commit.cpp): private FLAGS += -DFG_COMMIT='"$(COMMIT)"'

$(BUILD)/obj/deps: make-deps.sh
	@mkdir -p $(@D) && ./make-deps.sh "$(CXX)" $(dir $(DEPS)) && touch $@

-include $(patsubst %.o,%.d,$(LIBRARY) $(call objects,$(UNITS)))
