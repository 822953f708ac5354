# Mixed hits, misses, faults, evictions and kills, with the other commands at work on the same cache.
SOAK_SECONDS ?= 600

.PHONY: soak
soak: all
	@PYTHONPATH=tests $(TEST_ENV) $(PYTHON) -m soak $(SOAK_SECONDS)
