/* Stores what an import has found. An archive's checksum comes after the files that it covers, so
 * those are held as drafts until then: a wrong one is never served, and displaces nothing. */
#include "cache/entry.h"
#include "cache/import_parts.h"

#include <string.h>

typedef struct {
	Draft *draft;
	BundleItem item;
	const char *path; /* within its archive */
	bool is_doubtful;
	GStringChunk *strings; /* of `item` and `path` */
} Held;

static void note_recording(Importer *importer, const BundleItem *item)
{
	bool is_file = strcmp(item->file_name, RECORDING_FILE) == 0;
	if (!is_file && strcmp(item->file_name, RECORDING_FOLDER_HEAD) != 0)
		return;
	g_autofree char *folder = entry_folder(importer->cache, ENTRY_RECORDING, item->fingerprint);
	g_ptr_array_add(importer->totals.recordings,
	                g_build_filename(folder, is_file ? RECORDING_FILE : NULL, NULL));
}

/* Fails only if the file is unfit. */
static bool publish(Importer *importer, Draft *draft, const BundleItem *item, bool is_doubtful,
                    GError **unfit)
{
	bool kept = false;
	PublishOptions options = {.name = item->name,
	                          .headers = item->headers,
	                          .pin = item->pinned,
	                          .is_doubtful = is_doubtful,
	                          .syncs_later = true,
	                          .kept_present = &kept};
	if (importer->fatal || !draft_wake(draft, &importer->fatal))
		return true;
	GError *error = NULL;
	if (item->fingerprint ? !draft_publish_for_recording(draft, item->fingerprint, item->file_name,
	                                                     &options, &error)
	                      : !draft_publish(draft, &item->key, &options, &error)) {
		bool is_unfit = error->code == DBG_ERROR_INVALID;
		g_propagate_error(is_unfit ? unfit : &importer->fatal, error);
		return !is_unfit;
	}

	if (item->fingerprint)
		note_recording(importer, item);
	else
		g_hash_table_add(importer->ids, g_memdup2(&item->key.id, sizeof(BuildId)));
	if (kept)
		importer->totals.already_here++;
	else if (item->fingerprint)
		importer->totals.stored_for_recordings++;
	else
		importer->totals.stored[item->key.kind]++;
	return true;
}

static void hold(Stream *stream, Draft *draft, const BundleItem *item)
{
	Importer *importer = stream->importer;
	if (!importer->fatal && !importer->keeper)
		importer->keeper = draft_new(importer->cache, "import", &importer->fatal);
	if (importer->fatal || !draft_rest(draft, importer->keeper, &importer->fatal))
		return;
	Held *held = g_new(Held, 1);
	*held = (Held){draft_ref(draft), *item, stream->path, .strings = g_string_chunk_new(128)};
	held->item.headers = (const char *const *)g_strdupv((char **)item->headers);
	const char **texts[] = {&held->path, &held->item.key.source, &held->item.fingerprint,
	                        &held->item.file_name, &held->item.name};
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		if (*texts[i])
			*texts[i] = g_string_chunk_insert(held->strings, *texts[i]);
	}
	g_ptr_array_add(importer->held, held);
}

static void held_free(Held *held)
{
	draft_free(held->draft);
	g_strfreev((char **)held->item.headers);
	g_string_chunk_free(held->strings);
	g_free(held);
}

/* The stream's own checksum, if it has one, was passed when it was read to its end. */
static bool awaits_checksum(const Stream *stream)
{
	for (const Stream *outer = stream->parent; outer; outer = outer->parent) {
		if (outer->decoder || stream_is_zip_member(outer))
			return true;
	}
	return false;
}

void import_store(Stream *stream, Draft *draft, const BundleItem *item)
{
	g_autoptr(GError) unfit = NULL;
	if (!item->checksum && awaits_checksum(stream))
		hold(stream, draft, item);
	else if (!publish(stream->importer, draft, item, false, &unfit))
		stream_problem(stream, "%s", unfit->message);
}

void import_judge_held(Stream *stream, size_t first)
{
	GPtrArray *held = stream->importer->held;
	if (stream->corrupt && held->len > first) {
		stream_problem(stream, "the files before the damage may be wrong too, so they were left "
		                       "out: get a good copy");
		while (held->len > first)
			held_free(g_ptr_array_steal_index(held, held->len - 1));
	}
	for (size_t i = first; i < held->len; i++)
		((Held *)held->pdata[i])->is_doubtful |= stream->broken || stream->importer->abandoned;
}

void import_store_held(Stream *outermost)
{
	Importer *importer = outermost->importer;
	for (size_t i = 0; i < importer->held->len; i++) {
		Held *held = importer->held->pdata[i];
		g_autoptr(GError) unfit = NULL;
		if (!publish(importer, held->draft, &held->item, held->is_doubtful, &unfit))
			stream_problem(outermost, "%s: %s", held->path, unfit->message);
		held_free(held);
	}
	g_ptr_array_set_size(importer->held, 0);
	g_clear_pointer(&importer->keeper, draft_free);
}
