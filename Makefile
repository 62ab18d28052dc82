# One non-recursive build. All output goes under $(BUILD); a folder with rules of its own keeps
# them in its module.mk.

BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
VERSION := $(shell cat VERSION)
# Debian's own interpreter is the one that sees Debian's pytest.
PYTHON ?= /usr/bin/python3

LAYERS := base pmu cpumask calib activity binary result runtime engine analysis export
PACKAGES := glib-2.0 hwloc libxml-2.0 libelf libdw libzstd zlib jansson capstone sqlite3 \
	libprotobuf-c liblzma ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wundef $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)

# With these, a use of anything newer than the oldest GLib that the manual names is a warning.
GLIB_VERSION := -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68
EBS_CPPFLAGS := -I. -I$(BUILD)/generated -D_GNU_SOURCE -DEBS_VERSION='"$(VERSION)"' $(GLIB_VERSION) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))) $(CPPFLAGS)
EBS_CFLAGS := -std=gnu11 -pthread $(WARNINGS) $(SANITIZERS) $(CFLAGS)
EBS_LDLIBS := -lbpf $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpfm -liberty -lm $(LDLIBS)
LINK = $(CC) $(EBS_CFLAGS) -Wl,--as-needed $(LDFLAGS) -o $@ $^ $(EBS_LDLIBS)

sources = $(sort $(shell find $(1) -name '*.c' ! -name '*.bpf.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIBRARY_OBJECTS := $(call objects,$(call sources,$(LAYERS)))
CLI_OBJECTS := $(call objects,$(call sources,cli))
# Headers that must be made before anything that includes them is compiled or linted.
GENERATED_HEADERS :=

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/ebs

include $(wildcard */module.mk export/page/viewer/module.mk tests/*/module.mk .ci/module.mk)

$(BUILD)/ebs: $(CLI_OBJECTS) $(BUILD)/libebs.a
	$(LINK)

$(BUILD)/libebs.a: $(LIBRARY_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c VERSION | $(GENERATED_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(EBS_CPPFLAGS) $(EBS_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	$(RM) -r $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
