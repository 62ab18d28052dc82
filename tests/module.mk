UNIT_OBJECTS := $(call objects,$(wildcard tests/unit/*.c))
WORKLOADS := $(patsubst tests/workloads/%.c,$(BUILD)/workloads/%,$(wildcard tests/workloads/*.c))
TEST_TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
# Workloads are ordinary optimised programs: no sanitizer, and no frame pointers on x86-64.
WORKLOAD_CFLAGS := -std=gnu11 -D_GNU_SOURCE $(CPPFLAGS) -O2 -g -pthread $(WARNINGS)

.PHONY: check check-unit check-e2e check-slow test-programs workloads
.SECONDARY: $(call objects,$(wildcard tests/tools/*.c))

check: check-unit check-e2e

test-programs: all workloads $(BUILD)/unit-tests $(TEST_TOOLS)

workloads: $(WORKLOADS)

check-unit: test-programs
	EBS_BUILD=$(abspath $(BUILD)) $(BUILD)/unit-tests

# Runs the tests that the markers $(1) choose: first $(2) side by side, then those that need the
# machine to themselves. pytest's status 5 only says that a pass had no tests.
PYTEST = EBS_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest --quiet
define run_e2e
$(PYTEST) -m '$(1) and not alone' --numprocesses $(or $(TEST_JOBS),$(2)) --dist loadscope $(PYTEST_FLAGS) || [ $$? = 5 ]
$(PYTEST) -m '$(1) and alone' $(PYTEST_FLAGS) || [ $$? = 5 ]
endef

# Most of these record a workload, which keeps two CPUs busy.
check-e2e: test-programs
	$(call run_e2e,not slow and not guest$(if $(SANITIZE), and not unsanitized),$$((($$(nproc) + 1) / 2)))

check-slow: test-programs
	$(call run_e2e,(slow or guest)$(if $(SANITIZE), and not unsanitized),$$(nproc))

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/libebs.a
	$(LINK) $(shell $(PKG_CONFIG) --libs check)

$(BUILD)/tools/%: $(BUILD)/obj/tests/tools/%.o $(BUILD)/libebs.a
	@mkdir -p $(@D)
	$(LINK)

$(BUILD)/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h) include/ebs.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -o $@ $<

# The cluster tests build their MPI program themselves, where Open MPI is installed.
tidy/tests/cluster/%: TIDY_FLAGS += $(patsubst %,-isystem %,$(shell mpicc --showme:incdirs))
tidy/examples/%: TIDY_FLAGS += -Iinclude
