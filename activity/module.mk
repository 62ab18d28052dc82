# The list of configs/ is compiled in through a generated header, so that a new file needs no code.
SHIPPED_FILES := $(sort $(wildcard configs/*.xml configs/*.xsd))
CPU_TABLES := $(sort $(wildcard configs/cpus/*.xml))
SHIPPED_LIST := $(foreach file,$(patsubst configs/%,%,$(SHIPPED_FILES) $(CPU_TABLES)),\
	X($(subst /,_,$(subst -,_,$(subst .,_,$(file)))), "$(file)"))
GENERATED_HEADERS += $(BUILD)/generated/shipped_files.h

$(BUILD)/generated/shipped_files.h: configs configs/cpus activity/module.mk
	@mkdir -p $(@D)
	@echo '#define EBS_SHIPPED_FILES(X) $(SHIPPED_LIST)' >$@

$(call objects,activity/shipped.c): $(SHIPPED_FILES) $(CPU_TABLES)
