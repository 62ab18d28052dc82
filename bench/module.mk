# BENCH picks parts, such as `make bench BENCH="flat stacks"`.
.PHONY: bench
bench: test-programs
	EBS_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/run.py $(BENCH)
