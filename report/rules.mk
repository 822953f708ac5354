PPROF_CODE := $(BUILD)/gen/pprof.pb-c
GENERATED += $(PPROF_CODE).h
OBJECTS += $(PPROF_CODE).o

$(PPROF_CODE).h: report/views/pprof.proto
	@mkdir -p $(@D)
	@protoc --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_CODE).o: $(PPROF_CODE).h
	@$(COMPILE) -c $(PPROF_CODE).c -o $@

# The assembler includes these, so the compiler's dependency files do not name them.
$(BUILD)/obj/report/views/flamegraph.o: report/views/flamegraph.html report/views/flamegraph.js
