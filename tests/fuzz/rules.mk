# `make fuzz` runs every libFuzzer target in turn; `make fuzz-NAME` runs tests/fuzz/NAME_fuzzer.c.
# An optional script, tests/fuzz/NAME_seeds, makes first inputs in the folder that it is given.
FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZ_BUILD := build/fuzz
FUZZ_LIMITS := -timeout=20 -malloc_limit_mb=1024
# A zstd frame may reserve a window of 2 GiB.
fuzz-import: FUZZ_LIMITS += -malloc_limit_mb=2304

.PHONY: fuzz
fuzz: $(FUZZERS:%=fuzz-%)

fuzz-%:
	@$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined \
		$(FUZZ_BUILD)/fuzzers/$*
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	@if [ -x tests/fuzz/$*_seeds ]; then tests/fuzz/$*_seeds $(FUZZ_BUILD)/corpus/$*; fi
	G_SLICE=always-malloc $(FUZZ_BUILD)/fuzzers/$* -max_total_time=$(FUZZ_SECONDS) $(FUZZ_LIMITS) \
		-artifact_prefix=$(FUZZ_BUILD)/$*- $(FUZZ_BUILD)/corpus/$*

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%_fuzzer.o $(ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $^ $(LIBRARY_LIBS) $(LDLIBS) -o $@
