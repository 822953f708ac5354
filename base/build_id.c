#include "base/build_id.h"

#include <string.h>

enum {
	RECORDED_SIZE = 20
};

bool build_id_set(BuildId *id, const void *bytes, size_t size)
{
	*id = (BuildId){0};
	if (size == 0 || size > BUILD_ID_MAX)
		return false;
	id->size = size;
	memcpy(id->bytes, bytes, size);
	return true;
}

bool build_id_parse(BuildId *id, const char *hex, size_t length)
{
	uint8_t bytes[BUILD_ID_MAX];
	*id = (BuildId){0};
	if (length % 2 != 0 || length > 2 * sizeof bytes)
		return false;
	for (size_t i = 0; i < length / 2; i++) {
		int high = g_ascii_xdigit_value(hex[2 * i]);
		int low = g_ascii_xdigit_value(hex[2 * i + 1]);
		if (high < 0 || low < 0)
			return false;
		bytes[i] = high << 4 | low;
	}
	return build_id_set(id, bytes, length / 2);
}

BuildIdHex build_id_hex(const BuildId *id)
{
	static const char digits[] = "0123456789abcdef";
	BuildIdHex hex = {{0}};
	for (size_t i = 0; i < id->size; i++) {
		hex.text[2 * i] = digits[id->bytes[i] >> 4];
		hex.text[2 * i + 1] = digits[id->bytes[i] & 15];
	}
	return hex;
}

gboolean build_id_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(BuildId)) == 0;
}

guint build_id_hash(const void *id)
{
	const BuildId *build_id = id;
	guint hash = build_id->size;
	for (size_t i = 0; i < build_id->size; i++)
		hash = hash * 16777619 ^ build_id->bytes[i];
	return hash;
}

size_t build_id_spellings(const BuildId *recorded, BuildId spellings[3])
{
	static const uint8_t zeros[RECORDED_SIZE];
	size_t count = 0;
	spellings[count++] = *recorded;
	for (size_t size = 16; recorded->size == RECORDED_SIZE && size >= 8; size /= 2) {
		if (memcmp(recorded->bytes + size, zeros, RECORDED_SIZE - size) == 0)
			build_id_set(&spellings[count++], recorded->bytes, size);
	}
	return count;
}

bool build_id_matches(const BuildId *recorded, const BuildId *actual)
{
	if (recorded->size == 0 || actual->size == 0)
		return false;
	if (recorded->size == RECORDED_SIZE)
		return memcmp(recorded->bytes, actual->bytes, RECORDED_SIZE) == 0;
	return build_id_equal(recorded, actual);
}
