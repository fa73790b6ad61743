# make grade                 build, and mark every task
# make grade TASK=name       one task
# make grade SEED=123        repeat a run
include lab/units.mk

MAKEFLAGS += --no-builtin-rules -j$(shell getconf _NPROCESSORS_ONLN)
.DELETE_ON_ERROR:
FLAGS := -std=c++20 -I. -DFG_EMU -include tests/labs/todo.h -fopenmp-simd -Wno-unknown-pragmas -Wno-psabi
WARNINGS := -Wall -Wno-unused -Wno-unknown-pragmas -Wno-unknown-warning-option -Wno-subobject-linkage -Werror=return-type

.PHONY: grade clean
grade: build/grader
	@SEED=$(SEED) build/grader $(TASK)

# The student's objects come first, so that theirs is the copy of an inline function that is kept.
build/grader: $(OWN:%=build/%.o) $(GIVEN:%=build/%.o) $(wildcard lab/given.a)
	@$(CXX) $^ -pthread -o $@

# Only these follow an edit. The rest is built once.
$(OWN:%=build/%.o): build/%.o: lab/%.cpp
	@mkdir -p build && echo "  c++   $*"
	@$(CXX) $(FLAGS) $(WARNINGS) $(if $(filter $*,$(FAST)),-O2 -ffp-contract=fast,-O0 -g1) -MMD -c $< -o $@

build/%.o: lab/%.cpp
	@mkdir -p build && echo "  c++   $*"
	@$(CXX) $(FLAGS) -w -O1 -c $< -o $@

clean:
	rm -rf build results.json

-include $(OWN:%=build/%.d)
