# `make bench BENCH='report proxy'` runs only those parts.
.PHONY: bench
bench:
	@scripts/install-packages build bench
	@$(MAKE) -j$(JOBS) all
	@PYTHONPATH=tests DBGPROXY_TEST_BUILD=$(abspath $(BUILD)) $(PYTHON) -m bench $(BENCH)
