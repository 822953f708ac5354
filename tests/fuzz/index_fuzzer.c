/* The input is a derived index whose checksum has passed, read as each of the three kinds. */
#include "base/cursor.h"
#include "symbols/records.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(Index) symbols = index_from_bytes(data, size, sizeof(SymbolRecord));
	g_autoptr(Index) calls = index_from_bytes(data, size, sizeof(CallRecord));
	g_autoptr(Index) lines = index_from_bytes(data, size, sizeof(LineRecord));
	g_auto(Resolution) resolution = {0};
	/* The spans' starts are among the input's words. */
	for (Cursor words = cursor_over(data, size); cursor_left(&words) >= 8;) {
		uint64_t start = cursor_u64(&words);
		for (uint64_t offset = 0; offset < 128; offset += 41) {
			records_resolve(symbols, calls, lines, start + offset, &resolution);
			for (size_t i = 0; i < resolution.frames.count; i++) {
				const SourceFrame *frame = &resolution.frames.items[i];
				if ((frame->name && strlen(frame->name) >= size) ||
				    (frame->file && strlen(frame->file) >= size))
					abort();
			}
		}
	}
	return 0;
}
