# Newer releases of protobuf-c have only a plug-in for protoc.
PROTOC ?= $(firstword $(shell command -v protoc-c) protoc)
PROTOBUF_SOURCES := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard export/*/*.proto))
GENERATED_HEADERS += $(PROTOBUF_SOURCES:.c=.h)
LIBRARY_OBJECTS += $(call objects,$(PROTOBUF_SOURCES))
.SECONDARY: $(PROTOBUF_SOURCES) $(PROTOBUF_SOURCES:.c=.h)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(PROTOC) --c_out=$(BUILD)/generated $<

$(call objects,export/sqlite/sqlite.c): export/sqlite/schema.sql
