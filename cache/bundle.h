/* The bundle format: a zstd-compressed pax archive that, unpacked, is a static debuginfod server.
 *
 * Its first member is BUNDLE_MARKER, holding the format's version. Each other member says what it
 * is by its path, and carries its checksum, pin, name and headers as extended attributes.
 * docs/cache.md has the details. */
#pragma once

#include "cache/store.h"

#define BUNDLE_MARKER "DBGPROXY-BUNDLE"
#define BUNDLE_FORMAT "1"
#define BUNDLE_ATTRIBUTE(name) "user.dbgproxy." name

/* Either `key`, or `fingerprint` and `file_name`. */
typedef struct {
	CacheKey key;
	const char *fingerprint, *file_name;
	const char *name; /* may be NULL, as may the next two */
	const char *const *headers;
	const char *checksum; /* only when read */
	bool pinned;
} BundleItem;

/* A member as read. `item` points into the rest. */
typedef struct {
	BundleItem item;
	char **path_parts, **headers;
	char *name, *checksum;
} BundleMember;

struct archive_entry;

/* False if the path is none that a bundle has. Without attributes, as in an unpacked bundle, where
 * `entry` is NULL, the member is pinned and has no checksum. Call bundle_member_done either way. */
bool bundle_member_read(BundleMember *member, const char *path, struct archive_entry *entry);
void bundle_member_done(BundleMember *member);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BundleMember, bundle_member_done)
