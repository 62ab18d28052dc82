# The BPF program is the same for every little-endian machine, and is compiled into ebs. Only clang
# makes one; Debian keeps <asm/types.h> in a folder for the machine's architecture.
BPF_CC ?= clang
BPF_OBJECT := $(BUILD)/generated/python_sampler.bpf.o
BPF_FLAGS := -target bpfel -ffreestanding -I. -idirafter /usr/include/$(shell cc -print-multiarch)

$(BPF_OBJECT): runtime/python/sampler.bpf.c runtime/python/walk.h
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) -O2 -g $(WARNINGS) -c -o $@ $<

$(call objects,runtime/python/sampler.c): $(BPF_OBJECT)
$(call objects,runtime/python/sampler.c) tidy/runtime/python/sampler.c: \
	EBS_CPPFLAGS += -DEBS_BPF_OBJECT='"$(BPF_OBJECT)"'
tidy/%.bpf.c: EBS_CPPFLAGS = $(BPF_FLAGS)
