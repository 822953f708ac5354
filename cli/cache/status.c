/* dbgcache status and dbgcache list. Neither uses the network or changes the order of eviction. */
#include "base/parallel.h"
#include "cache/entry.h"
#include "cache/index.h"
#include "cache/upkeep.h"
#include "cli/cache/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

typedef struct {
	uint64_t size, pinned_size, derived_size;
	uint64_t build_ids, pinned, recordings;
	uint64_t files[ARTIFACT_SOURCE + 1];
	uint64_t lookups[LOOKUP_OUTCOMES], all_lookups;
	uint64_t misses;
	GPtrArray *health, *drafts;
} Status;

static Status gather_status(Cache *cache)
{
	Status status = {.drafts = drafts_sweep(cache)};
	g_autoptr(GArray) entries = entries_scan(cache);
	for (size_t i = 0; i < entries->len; i++) {
		const Entry *entry = &g_array_index(entries, Entry, i);
		status.size += entry->size;
		status.pinned_size += entry->pinned ? entry->size : 0;
		status.derived_size += entry->kind == ENTRY_DERIVED ? entry->size : 0;
		status.build_ids += entry->kind == ENTRY_BUILD_ID && entry->size > 0;
		status.pinned += entry->kind == ENTRY_BUILD_ID && entry->size > 0 && entry->pinned;
		status.recordings += entry->has_recording;
		for (size_t kind = 0; kind <= ARTIFACT_SOURCE; kind++)
			status.files[kind] += entry->file_counts[kind];
	}
	g_autoptr(CacheIndex) index = cache_index_open(cache);
	cache_read_counts(index, status.lookups);
	for (size_t i = 0; i < LOOKUP_OUTCOMES; i++)
		status.all_lookups += status.lookups[i];
	status.misses = cache_misses_standing(index, time(NULL));
	status.health = cache_read_health(index);
	return status;
}

/* The share of lookups that needed no upstream. */
static double hit_rate(const Status *status)
{
	return (double)(status->lookups[LOOKUP_HIT] + status->lookups[LOOKUP_KNOWN_MISS]) /
	       status->all_lookups;
}

static Phrase date_phrase(time_t seconds)
{
	Phrase phrase = {"?"};
	struct tm parts;
	if (localtime_r(&seconds, &parts))
		strftime(phrase.text, sizeof phrase.text, "%Y-%m-%d %H:%M", &parts);
	return phrase;
}

static void print_status(const Settings *settings, const Status *status)
{
	const uint64_t *files = status->files, *lookups = status->lookups;
	print_line("Cache:      %s", settings->cache.text);
	print_line("Size:       %s of %s (%s pinned, %s of indexes)", size_phrase(status->size).text,
	           size_phrase(settings->max_bytes).text, size_phrase(status->pinned_size).text,
	           size_phrase(status->derived_size).text);
	print_line("Build-ids:  %" PRIu64 " (%" PRIu64 " pinned)", status->build_ids, status->pinned);
	print_line("Files:      %" PRIu64 " debuginfo, %" PRIu64 " executable, %" PRIu64
	           " kallsyms, %" PRIu64 " source; those of %s",
	           files[ARTIFACT_DEBUGINFO], files[ARTIFACT_EXECUTABLE], files[ARTIFACT_KALLSYMS],
	           files[ARTIFACT_SOURCE], count_phrase(status->recordings, "recording").text);
	print_line("Misses:     %" PRIu64 " remembered", status->misses);
	if (status->all_lookups == 0)
		print_line("Hit rate:   no lookups yet");
	else
		print_line("Hit rate:   %.1f%% of %s (%" PRIu64 " cached, %" PRIu64
		           " known absent, %" PRIu64 " downloaded, %" PRIu64 " absent, %" PRIu64 " failed)",
		           100 * hit_rate(status), count_phrase(status->all_lookups, "lookup").text,
		           lookups[LOOKUP_HIT], lookups[LOOKUP_KNOWN_MISS], lookups[LOOKUP_DOWNLOADED],
		           lookups[LOOKUP_MISS], lookups[LOOKUP_FAILED]);
	print_line("Upstreams:%s", status->health->len ? "" : "  none asked yet");
	for (size_t i = 0; i < status->health->len; i++) {
		const UpstreamHealth *health = status->health->pdata[i];
		print_line("  %s: %s%s (%s)", health->url, health->problem ? "failing: " : "answering",
		           health->problem ? health->problem : "", date_phrase(health->noted_at).text);
	}
	print_line("In flight:%s", status->drafts->len ? "" : "  nothing");
	for (size_t i = 0; i < status->drafts->len; i++) {
		const LiveDraft *draft = status->drafts->pdata[i];
		print_line("  %s: %s so far", draft->label, size_phrase(draft->size).text);
	}
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, json_integer(number));
}

static json_t *status_json(const Settings *settings, const Status *status)
{
	static const char *const outcomes[LOOKUP_OUTCOMES] = {"hit", "known_miss", "downloaded", "miss",
	                                                      "failed"};
	json_t *files = json_object(), *lookups = json_object();
	json_t *upstreams = json_array(), *downloads = json_array();
	for (ArtifactKind kind = 0; kind <= ARTIFACT_SOURCE; kind++)
		set_number(files, artifact_kind_name(kind), status->files[kind]);
	for (size_t i = 0; i < LOOKUP_OUTCOMES; i++)
		set_number(lookups, outcomes[i], status->lookups[i]);
	for (size_t i = 0; i < status->health->len; i++) {
		const UpstreamHealth *health = status->health->pdata[i];
		json_array_append_new(upstreams,
		                      json_pack("{so sb so sI}", "url", json_text(health->url), "up",
		                                !health->problem, "problem", json_text(health->problem),
		                                "noted_at", (json_int_t)health->noted_at));
	}
	for (size_t i = 0; i < status->drafts->len; i++) {
		const LiveDraft *draft = status->drafts->pdata[i];
		json_array_append_new(downloads, json_pack("{so sI}", "what", json_text(draft->label),
		                                           "received", (json_int_t)draft->size));
	}
	json_t *whole = json_pack("{so so so so so so}", "cache", json_text(settings->cache.text),
	                          "files", files, "lookups", lookups, "hit_rate",
	                          status->all_lookups ? json_real(hit_rate(status)) : json_null(),
	                          "upstreams", upstreams, "downloads", downloads);
	set_number(whole, "size", status->size);
	set_number(whole, "max_size", settings->max_bytes);
	set_number(whole, "pinned_size", status->pinned_size);
	set_number(whole, "derived_size", status->derived_size);
	set_number(whole, "build_ids", status->build_ids);
	set_number(whole, "pinned", status->pinned);
	set_number(whole, "recordings", status->recordings);
	set_number(whole, "misses", status->misses);
	return whole;
}

int run_status(const Invocation *invocation)
{
	Status status = gather_status(invocation->cache);
	if (invocation->json) {
		json_auto_t *json = status_json(invocation->settings, &status);
		json_dumpf(json, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
		putchar('\n');
	} else {
		print_status(invocation->settings, &status);
	}
	g_ptr_array_unref(status.health);
	g_ptr_array_unref(status.drafts);
	return EXIT_SUCCESS;
}

typedef struct {
	const Entry *entry;
	char *name;
} Row;

static void name_row(size_t index, G_GNUC_UNUSED unsigned lane, void *rows)
{
	Row *row = (Row *)rows + index;
	row->name = entry_familiar_name(row->entry);
}

static int by_name(const void *a, const void *b)
{
	const Row *first = a, *second = b;
	int order = g_strcmp0(first->name, second->name);
	return order ? order : strcmp(first->entry->name, second->entry->name);
}

static void print_row(const Row *row)
{
	const Entry *entry = row->entry;
	char holds[] = "----";
	for (ArtifactKind kind = 0; kind <= ARTIFACT_SOURCE; kind++) {
		if (entry->file_counts[kind] > 0)
			holds[kind] = artifact_kind_name(kind)[0];
	}
	print_line("%-40s %s %-6s %10s  %s  %s", entry->name,
	           entry->kind == ENTRY_RECORDING ? "rec " : holds, entry->pinned ? "pinned" : "-",
	           size_phrase(entry->size).text, date_phrase(entry->used_at / 1000000000).text,
	           row->name ? row->name : "-");
}

static void print_row_json(const Row *row, bool is_first)
{
	const Entry *entry = row->entry;
	json_t *files = json_array();
	for (ArtifactKind kind = 0; kind <= ARTIFACT_SOURCE; kind++) {
		if (entry->file_counts[kind] > 0)
			json_array_append_new(files, json_string(artifact_kind_name(kind)));
	}
	json_auto_t *json = json_pack(
	    "{ss so so sb sI sI}", entry->kind == ENTRY_RECORDING ? "recording" : "build_id",
	    entry->name, "name", json_text(row->name), "files", files, "pinned", entry->pinned, "size",
	    (json_int_t)entry->size, "used_at", (json_int_t)(entry->used_at / 1000000000));
	fputs(is_first ? "\n  " : ",\n  ", stdout);
	json_dumpf(json, stdout, 0);
}

int run_list(const Invocation *invocation)
{
	g_autoptr(GArray) entries = entries_scan(invocation->cache);
	g_autofree Row *rows = g_new(Row, entries->len + 1);
	size_t count = 0;
	for (size_t i = 0; i < entries->len; i++) {
		const Entry *entry = &g_array_index(entries, Entry, i);
		if (entry->kind != ENTRY_DERIVED && entry->size > 0)
			rows[count++].entry = entry;
	}
	parallel_for(count, name_row, rows);
	qsort(rows, count, sizeof *rows, by_name);

	fputs(invocation->json ? "[" : "", stdout);
	for (size_t i = 0; i < count; i++) {
		if (invocation->json)
			print_row_json(&rows[i], i == 0);
		else
			print_row(&rows[i]);
		g_free(rows[i].name);
	}
	fputs(invocation->json ? "\n]\n" : "", stdout);
	return EXIT_SUCCESS;
}
