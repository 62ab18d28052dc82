.PHONY: stress

stress: all workloads $(BUILD)/tools/make_result
	EBS_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) -m pytest tests/stress $(PYTEST_FLAGS)
