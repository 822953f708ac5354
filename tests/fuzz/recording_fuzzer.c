/* perf.data in any shape, through the reader and the search for what its samples touch. */
#include "prefetch/needs.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Needs) needs = needs_read(fuzz_file(data, size), &(NeedsOptions){0}, &error);
	if (!needs == !error)
		abort();
	return 0;
}
