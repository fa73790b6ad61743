# make grade                 build, and mark every task
# make grade TASK=name       one task
# make grade SEED=123        repeat a run
include lab/units.mk

MAKEFLAGS += --no-builtin-rules -j$(shell getconf _NPROCESSORS_ONLN)
.DELETE_ON_ERROR:
FLAGS := -std=c++20 -I. $(DEVICES) -include tests/labs/todo.h
HOST_FLAGS := -fopenmp-simd -Wno-unknown-pragmas -Wno-psabi
WARNINGS := -Wall -Wno-unused -Wno-unknown-pragmas -Wno-unknown-warning-option -Wno-subobject-linkage -Werror=return-type

.PHONY: grade clean
grade: build/grader
	@SEED=$(SEED) build/grader $(TASK)

# The student's objects come first, so that theirs is the copy of an inline function that is kept.
build/grader: $(OWN:%=build/%.o) $(GIVEN:%=build/%.o) $(wildcard lab/given.a)
	@$(CXX) $^ -pthread -ldl -o $@

# Only these follow an edit. The rest is built once.
build/own-%.cpp.o: lab/own-%.cpp
	@mkdir -p build && echo "  c++   $*"
	@$(CXX) $(FLAGS) $(HOST_FLAGS) $(WARNINGS) $(if $(filter $(<F),$(FAST)),-O2 -ffp-contract=fast,-O0 -g1) -MMD -c $< -o $@

build/own-%.cu.o: lab/own-%.cu | build/emucc
	@echo "  emucc $*"
	@build/emucc $(FLAGS) $(addprefix -Xcompiler ,$(WARNINGS)) -MMD -c $< -o $@

build/%.cpp.o: lab/%.cpp
	@mkdir -p build && echo "  c++   $*"
	@$(CXX) $(FLAGS) $(HOST_FLAGS) -w $(if $(filter $(<F),$(FAST)),-O2,-O1) -c $< -o $@

build/%.cu.o: lab/%.cu | build/emucc
	@echo "  emucc $*"
	@build/emucc $(FLAGS) -w -c $< -o $@

# It stands in for nvcc, and compiles the .cu files for the emulator.
build/emucc: lab/emucc.cpp
	@mkdir -p build/lib/emucc && ln -sfn ../../../engine/emu/include build/lib/emucc/include && echo "  c++   emucc"
	@$(CXX) -std=c++20 -I. -DEMUCC_CXX='"$(CXX)"' -w -O1 $< -o $@

clean:
	rm -rf build results.json

-include $(OWN:%=build/%.d)
