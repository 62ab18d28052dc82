# The page's files are compiled into ebs as they are. Node only checks and tests them.
VIEWER_MODULES := $(sort $(wildcard export/page/viewer/*.js))
VIEWER_HEADER := $(BUILD)/generated/viewer_modules.h
GENERATED_HEADERS += $(VIEWER_HEADER)

# The folder's own time changes when a module is added or removed.
$(VIEWER_HEADER): export/page/viewer/.
	@mkdir -p $(@D)
	echo '#define EBS_VIEWER_MODULES(X) $(patsubst export/page/viewer/%.js,X(%),$(VIEWER_MODULES))' >$@

$(call objects,export/page/html_shell.c): $(VIEWER_MODULES) $(wildcard export/page/viewer/*.css export/page/viewer/*.html)

NODE_TOOLS := node_modules/.package-lock.json
WEB_FILES = $(filter %.js %.css %.html package.json tsconfig.json,$(FILES))
SCRIPT_FILES = $(filter %.js,$(FILES))

.PHONY: format-web lint-web
format: format-web
lint: lint-web
test-programs: $(NODE_TOOLS)

$(NODE_TOOLS): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

.SECONDEXPANSION:
format-web: $$(if $$(WEB_FILES),$(NODE_TOOLS))
	$(call on,node_modules/.bin/prettier --log-level warn --write,$(WEB_FILES))

lint-web: $$(if $$(WEB_FILES),$(NODE_TOOLS))
	$(call on,@node_modules/.bin/prettier --log-level warn --check,$(WEB_FILES))
	$(call on,@node_modules/.bin/eslint --max-warnings 0,$(SCRIPT_FILES))
	$(if $(SCRIPT_FILES),node_modules/.bin/tsc)
