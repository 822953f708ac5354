# `make` builds the programs into build/bin. CONTRIBUTING.md lists the other targets.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
WERROR ?= -Werror
PKG_CONFIG ?= pkg-config
MAKEFLAGS += --no-builtin-rules --no-print-directory
JOBS := $(shell nproc)

# A layer includes only those after it; scripts/lint holds the tree to that.
LAYERS := cli proxy prefetch report fetch symbols perfdata cache base
PROGRAMS := $(patsubst cli/%.c,$(BUILD)/bin/%,$(wildcard cli/dbg*.c))
SOURCES := $(filter-out cli/dbg%.c,$(wildcard $(LAYERS:%=%/*.c) $(LAYERS:%=%/*/*.c)))
OBJECTS = $(SOURCES:%.c=$(BUILD)/obj/%.o)
ARCHIVE := $(BUILD)/libdbgproxy.a

LIBRARIES := glib-2.0 libcurl libmicrohttpd sqlite3 libdw libelf libarchive libdeflate libisal \
	libzstd liblzma libxxhash jansson libprotobuf-c capstone
LIBRARY_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null))
# --as-needed leaves each program with only the libraries that it calls, which keeps start-up short.
LIBRARY_LIBS := -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -liberty -lm

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wundef -Wwrite-strings -Wpointer-arith -Wimplicit-fallthrough $(WERROR)
SOURCE_FLAGS = -std=gnu17 -D_GNU_SOURCE -DDBGPROXY_VERSION='"$(VERSION)"' -I. -isystem $(BUILD)/gen \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 \
	$(LIBRARY_CFLAGS) $(WARNINGS)
SANITIZER_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZER_FLAGS) -pthread
LINK = $(CC) $(CFLAGS) $(SANITIZER_FLAGS) -pthread $(LDFLAGS)

.PHONY: all clean generated source-flags
.DELETE_ON_ERROR:
.SECONDARY:
all: $(PROGRAMS)

# A folder's own rules. They may add to OBJECTS, and to GENERATED what must precede compiling.
include $(wildcard */rules.mk tests/*/rules.mk)

$(BUILD)/libraries-found:
	@PKG_CONFIG='$(PKG_CONFIG)' CC='$(CC)' scripts/check-libraries $(LIBRARIES)
	@mkdir -p $(@D) && touch $@

generated: $(GENERATED)
$(GENERATED): | $(BUILD)/libraries-found

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/libraries-found $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(ARCHIVE): $(OBJECTS)
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cli/%.o $(ARCHIVE)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $^ $(LIBRARY_LIBS) $(LDLIBS) -o $@

source-flags:
	@printf '%s\n' $(SOURCE_FLAGS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
