# Debian's own interpreter, since it is the one that sees the python3-* packages.
PYTHON ?= /usr/bin/python3
SCENARIOS ?= not full
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
# GLib's slice allocator hides leaks and races from the sanitizers.
TEST_ENV = G_SLICE=always-malloc DBGPROXY_TEST_BUILD=$(abspath $(BUILD))

.PHONY: check check-all test test-unit test-scenarios lint demo

check:
	@scripts/install-packages build check
	@$(MAKE) -j$(JOBS) test

check-all:
	@scripts/install-packages build check check-all
	@$(MAKE) -j$(JOBS) test SCENARIOS=

test: test-unit
	@$(MAKE) test-scenarios

test-unit: all $(UNIT_TESTS)
	@for test in $(UNIT_TESTS); do $(TEST_ENV) $$test || exit 1; done

# Scenarios spend most of their time waiting, so more run at once than there are cores.
test-scenarios: all
	@$(TEST_ENV) $(PYTHON) -m pytest -q -n $$(($(JOBS) < 4 ? 4 : $(JOBS))) -m '$(SCENARIOS)'

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBRARY_LIBS) -lcmocka $(LDLIBS) -o $@

lint: generated
	@scripts/lint

demo:
	@scripts/install-packages build demo
	@$(MAKE) -j$(JOBS) all
	@tests/demo/run $(BUILD)
