PROTOBUF_SOURCES := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard export/*/*.proto))
GENERATED_HEADERS += $(PROTOBUF_SOURCES:.c=.h)
LIBRARY_OBJECTS += $(call objects,$(PROTOBUF_SOURCES))
.SECONDARY: $(PROTOBUF_SOURCES) $(PROTOBUF_SOURCES:.c=.h)

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD)/generated $<

$(call objects,export/sqlite/sqlite.c): export/sqlite/schema.sql
