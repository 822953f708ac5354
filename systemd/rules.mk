# `dbgproxy setup` carries the user's units within it.
$(BUILD)/obj/cli/proxy/user_units.o: $(wildcard systemd/user/*.in)
