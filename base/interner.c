#include "base/interner.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

void interner_done(Interner *interner)
{
	vector_done(&interner->bytes);
	flat_table_done(&interner->offsets);
}

uint32_t interner_add(Interner *interner, const char *text, size_t length)
{
	if (length == 0 || interner->bytes.count + length + 2 >= UINT32_MAX)
		return 0;
	if (interner->bytes.count == 0)
		vector_push(&interner->bytes, '\0');

	uint32_t fresh = interner->bytes.count;
	/* Two strings with one hash take consecutive keys. */
	for (uint64_t key = XXH3_64bits(text, length);; key++) {
		uint32_t offset = flat_table_intern(&interner->offsets, key, fresh);
		if (offset == fresh)
			break;
		const char *known = interner->bytes.items + offset;
		if (strncmp(known, text, length) == 0 && known[length] == '\0')
			return offset;
	}
	vector_reserve(&interner->bytes, length + 1);
	memcpy(interner->bytes.items + fresh, text, length);
	interner->bytes.items[fresh + length] = '\0';
	interner->bytes.count += length + 1;
	return fresh;
}
