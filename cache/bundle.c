#include "cache/bundle.h"

#include "cache/entry.h"
#include "cache/layout.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

static char *get_attribute(struct archive_entry *entry, const char *wanted)
{
	const char *name;
	const void *value;
	size_t size;
	if (!entry)
		return NULL;
	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
		if (strcmp(name, wanted) != 0 || size == 0)
			continue;
		g_autofree char *escaped = g_strndup(value, size);
		return g_uri_unescape_string(escaped, NULL);
	}
	return NULL;
}

static bool parse_member_path(BundleMember *member)
{
	BundleItem *item = &member->item;
	char **parts = member->path_parts;
	size_t count = g_strv_length(parts);
	if (count < 3 || !is_entry_name(parts[1]))
		return false;
	if (strcmp(parts[0], RECORDINGS_FOLDER) == 0) {
		item->fingerprint = parts[1];
		item->file_name = parts[2];
		return count == 3 && (is_entry_name(parts[2]) || is_recording_part(parts[2]));
	}
	if (strcmp(parts[0], BUILDID_FOLDER) != 0 ||
	    !build_id_parse(&item->key.id, parts[1], strlen(parts[1])))
		return false;
	if (count == 3)
		return entry_file_kind(parts[2], &item->key.kind) && item->key.kind != ARTIFACT_SOURCE;
	item->key.kind = ARTIFACT_SOURCE;
	item->key.source = member->name ? member->name : parts[3];
	return strcmp(parts[2], artifact_kind_name(ARTIFACT_SOURCE)) == 0;
}

bool bundle_member_read(BundleMember *member, const char *path, struct archive_entry *entry)
{
	g_autofree char *pinned = get_attribute(entry, BUNDLE_ATTRIBUTE("pinned"));
	g_autofree char *headers = get_attribute(entry, BUNDLE_ATTRIBUTE("headers"));
	*member = (BundleMember){
	    .path_parts = g_strsplit(path, "/", 4),
	    .headers = g_strsplit_set(headers ? headers : "", "\r\n", -1),
	    .name = get_attribute(entry, BUNDLE_ATTRIBUTE("name")),
	    .checksum = get_attribute(entry, BUNDLE_ATTRIBUTE("xxh3")),
	};
	/* A proxy replays these, so a bundle may not bring any other kind. */
	char **kept = member->headers;
	for (char **header = member->headers; *header; header++) {
		if (g_ascii_strncasecmp(*header, "X-DEBUGINFOD-", strlen("X-DEBUGINFOD-")) == 0)
			*kept++ = *header;
		else
			g_free(*header);
	}
	*kept = NULL;
	member->item = (BundleItem){.name = member->name,
	                            .headers = (const char *const *)member->headers,
	                            .checksum = member->checksum,
	                            .pinned = g_strcmp0(pinned, "no") != 0};
	return parse_member_path(member);
}

void bundle_member_done(BundleMember *member)
{
	g_strfreev(member->path_parts);
	g_strfreev(member->headers);
	g_free(member->name);
	g_free(member->checksum);
}
