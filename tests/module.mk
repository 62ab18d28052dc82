UNIT_OBJECTS := $(call objects,$(wildcard tests/unit/*.c))
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
# Workloads are ordinary optimised programs: no sanitizer, and no frame pointers on x86-64.
WORKLOAD_CFLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -g -pthread $(WARNINGS)

.PHONY: check check-unit check-e2e test-programs workloads
.SECONDARY: $(call objects,$(wildcard tests/tools/*.c))

check: check-unit check-e2e

test-programs: all workloads $(BUILD)/unit-tests $(TEST_TOOLS)

workloads: $(WORKLOADS)

check-unit: test-programs
	EBS_BUILD=$(abspath $(BUILD)) $(BUILD)/unit-tests

check-e2e: test-programs
	EBS_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest $(PYTEST_FLAGS)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/libebs.a
	$(LINK) $(shell $(PKG_CONFIG) --libs check)

$(BUILD)/tools/%: $(BUILD)/obj/tests/tools/%.o $(BUILD)/libebs.a
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -o $@ $<

# The cluster tests build their MPI program themselves, where Open MPI is installed.
tidy/tests/cluster/%: TIDY_FLAGS += $(patsubst %,-isystem %,$(shell mpicc --showme:incdirs))
