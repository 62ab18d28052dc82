# The list of configs/ is compiled in through a generated header, so that a new file needs no code.
SHIPPED_FILES := $(sort $(wildcard configs/*.xml configs/*.xsd))
SHIPPED_LIST := $(foreach file,$(notdir $(SHIPPED_FILES)),\
	X($(subst -,_,$(subst .,_,$(file))), "$(file)"))
GENERATED_HEADERS += $(BUILD)/generated/shipped_files.h

$(BUILD)/generated/shipped_files.h: configs activity/module.mk
	@mkdir -p $(@D)
	@echo '#define EBS_SHIPPED_FILES(X) $(SHIPPED_LIST)' >$@

$(call objects,activity/shipped.c): $(SHIPPED_FILES)
