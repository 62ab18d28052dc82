# A library that tests preload into ebs, so that it plans for processors that are not at hand.
test-programs: $(BUILD)/tools/pmu_model.so

$(BUILD)/tools/pmu_model.so: $(wildcard tests/model/*.[ch])
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_CFLAGS) -I. -shared -fPIC -o $@ $(filter %.c,$^) -ldl
