# `make fuzz` runs each libFuzzer target for FUZZ_SECONDS (`make fuzz-masks` just one), and keeps
# its corpus and findings under $(BUILD)/fuzz. `make fuzz-quick` is a short pass from the seeds
# alone. A line of NAME.seeds is one seed, with printf's escapes.
FUZZERS := binaries documents events formulas jit_maps jitdumps masks perf_data results runtimes times
FUZZ_SECONDS ?= 600
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -timeout=120 -print_funcs=0 -print_final_stats=1 -max_len=256
FUZZ_RUNS := 20000
# Tables to look names up in, whatever this machine's CPU is.
FUZZ_ENVIRONMENT := G_SLICE=always-malloc $(if $(filter x86_64,$(shell uname -m)),LIBPFM_FORCE_PMU=icx)
fuzz-results fuzz-quick-results fuzz-perf_data fuzz-quick-perf_data: FUZZ_FLAGS += -max_len=4096
fuzz-quick-results fuzz-quick-perf_data: FUZZ_RUNS := 3000
fuzz-quick-runtimes: FUZZ_RUNS := 2000
fuzz-quick-events: FUZZ_RUNS := 1000
fuzz-quick-jit_maps: FUZZ_RUNS := 5000
fuzz-binaries fuzz-quick-binaries: FUZZ_FLAGS += -max_len=8192
fuzz-quick-binaries: FUZZ_RUNS := 3000
fuzz-jitdumps fuzz-quick-jitdumps: FUZZ_FLAGS += -max_len=1024

.PHONY: fuzz fuzz-quick fuzzers $(FUZZERS:%=fuzz-%) $(FUZZERS:%=fuzz-quick-%)
.SECONDARY: $(call objects,$(wildcard tests/fuzz/*.c))

fuzz: $(FUZZERS:%=fuzz-%)
fuzz-quick: $(FUZZERS:%=fuzz-quick-%)

$(FUZZERS:%=fuzz-%): fuzz-%: fuzzers $(FUZZ_BUILD)/seeds/%
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	cd $(FUZZ_BUILD) && $(FUZZ_ENVIRONMENT) bin/$* $(FUZZ_FLAGS) -artifact_prefix=$*- \
		-max_total_time=$(FUZZ_SECONDS) corpus/$* seeds/$*

# libFuzzer learns from the values that it sees compared, addresses among them, so a pass repeats
# only without that.
$(FUZZERS:%=fuzz-quick-%): fuzz-quick-%: fuzzers $(FUZZ_BUILD)/seeds/%
	cd $(FUZZ_BUILD) && $(FUZZ_ENVIRONMENT) bin/$* $(FUZZ_FLAGS) -artifact_prefix=$*- -verbosity=0 \
		-seed=1 -runs=$(FUZZ_RUNS) -use_cmp=0 -reload=0 -seed_inputs=$$(echo seeds/$*/* | tr ' ' ,)

fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' WERROR= \
		SANITIZE=address,undefined,fuzzer-no-link \
		LAYERS='$(filter-out calib engine export,$(LAYERS)) engine/recorder engine/perfdata' \
		$(FUZZERS:%=$(FUZZ_BUILD)/bin/%)

$(FUZZERS:%=$(BUILD)/bin/%): $(BUILD)/bin/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/libebs.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer

$(FUZZ_BUILD)/seeds/%: tests/fuzz/%.seeds
	$(RM) -r $@ && mkdir -p $@
	n=100; while IFS= read -r line; do n=$$((n + 1)); env printf %b "$$line" >$@/$$n; done <$<

$(FUZZ_BUILD)/seeds/perf_data: tests/fuzz/perf_data_seeds.py tests/e2e/perf_files.py
	$(RM) -r $@ && mkdir -p $@
	PYTHONPATH=tests/e2e $(PYTHON) $< $@

SEED_RESULT = $(BUILD)/tools/make_result --samples 12 --switches 16 --threads 3 --cpus 2 \
	--functions 4 --stacks 5
$(FUZZ_BUILD)/seeds/results: $(BUILD)/tools/make_result $(BUILD)/tools/unpack_result
	$(RM) -r $@ && mkdir -p $@
	$(SEED_RESULT) -o $@/plain.ebs
	$(SEED_RESULT) -o $@/full.ebs --processes 2 --rank 1 --switch-stacks --faults --lost
	$(SEED_RESULT) -o $@/segments.ebs --switch-stacks --segment-rows 30 --new-nodes 1 --details
	for result in $@/*.ebs; do \
		$(BUILD)/tools/unpack_result $$result >$$result.unpacked || exit; done
	cp tests/formats/v1.ebs $@

# Small libraries for each processor, with call-frame data in each form and with none.
SEED_LIBRARY := clang -O1 -shared -fPIC -nostdlib -fuse-ld=lld \
	-Wl,--build-id=none,-z,max-page-size=16,-z,common-page-size=16 tests/fuzz/programs/functions.c
$(FUZZ_BUILD)/seeds/binaries: $(wildcard tests/fuzz/programs/*)
	$(RM) -r $@ && mkdir -p $@
	for cpu in x86_64 i386 aarch64; do \
		$(SEED_LIBRARY) -target $$cpu-linux-gnu -o $@/$$cpu-eh-frame -funwind-tables && \
		$(SEED_LIBRARY) -target $$cpu-linux-gnu -o $@/$$cpu-bare -fno-asynchronous-unwind-tables && \
		$(SEED_LIBRARY) -target $$cpu-linux-gnu -o $@/$$cpu-debug-frame -g1 \
			-fno-asynchronous-unwind-tables || exit; done
	$(SEED_LIBRARY) -o $@/zstd -g1 && objcopy --compress-debug-sections=zstd $@/zstd
	$(SEED_LIBRARY) -o $@/mini && xz -0 -C none -k $@/mini && \
		objcopy -S --add-section .gnu_debugdata=$@/mini.xz $@/mini && $(RM) $@/mini.xz
	clang -target x86_64-linux-gnu -nostdlib -static -s -fuse-ld=lld -Wl,-N -o $@/go \
		tests/fuzz/programs/go_table.s
