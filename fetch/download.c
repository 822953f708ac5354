#include "fetch/download.h"

#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#define ELF_MAX (UINT64_C(16) << 30)

enum {
	SOURCE_MAX = 256 << 20,
	HEADER_BYTES_MAX = 3072,
	/* Past this size, a body that expands by more than the ratio is asked for uncompressed. */
	EXPANSION_GRACE = 32 << 20,
	EXPANSION_RATIO = 100,
	ROOM_STEP = 64 << 20,
};

#define refuse(download, ...) fail(&(download)->refusal, DBG_ERROR_INVALID, __VA_ARGS__)

void download_done(Download *download)
{
	download_restart(download);
	g_clear_error(&download->refusal);
}

void download_restart(Download *download)
{
	g_clear_pointer(&download->draft, draft_free);
	g_clear_pointer(&download->headers, g_ptr_array_unref);
	g_clear_pointer(&download->validator, g_free);
	download->received = download->size = 0;
}

bool download_can_resume(const Download *download)
{
	return download->validator && download->received > 0;
}

ExchangeOptions download_prepare(Download *download)
{
	download->receiving = false;
	if (!download_can_resume(download))
		download_restart(download);
	return (ExchangeOptions){.if_range = download->validator,
	                         .resume_at = download->received,
	                         .uncompressed = download->uncompressed};
}

static bool check_size(Download *download, uint64_t size)
{
	uint64_t limit = download->key->kind == ARTIFACT_SOURCE ? SOURCE_MAX : ELF_MAX;
	return size <= limit ||
	       refuse(download, "its file is over the limit of %" PRIu64 " bytes", limit);
}

static void keep_headers(Download *download, const Exchange *exchange)
{
	download->headers = g_ptr_array_new_null_terminated(0, g_free, TRUE);
	size_t total = 0;
	for (struct curl_header *header = NULL;
	     (header = curl_easy_nextheader(exchange->curl, CURLH_HEADER, -1, header));) {
		g_autofree char *name = g_ascii_strup(header->name, -1);
		if (!g_str_has_prefix(name, "X-DEBUGINFOD-") || g_str_equal(name, "X-DEBUGINFOD-SIZE") ||
		    name[strspn(name, G_CSET_A_2_Z G_CSET_DIGITS "-")] || !*header->value)
			continue;
		g_autofree char *line = g_strconcat(name, ": ", header->value, NULL);
		g_autofree char *printable = text_printable(line);
		total += strlen(printable);
		if (total <= HEADER_BYTES_MAX)
			g_ptr_array_add(download->headers, g_steal_pointer(&printable));
	}
}

/* Only a strong validator promises that a second answer continues the same bytes. */
static char *find_validator(const Exchange *exchange)
{
	const char *tag = exchange_header(exchange, "ETag");
	if (tag)
		return g_str_has_prefix(tag, "W/") ? NULL : g_strdup(tag);
	return g_strdup(exchange_header(exchange, "Last-Modified"));
}

static bool begin_file(Download *download, const Exchange *exchange)
{
	download_restart(download);
	curl_off_t length = -1;
	curl_easy_getinfo(exchange->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	if (!exchange_header_number(exchange, "X-DEBUGINFOD-SIZE", &download->size))
		download->size = length > 0 && !download->encoded ? length : 0;
	if (!check_size(download, download->size))
		return false;
	keep_headers(download, exchange);
	download->validator = download->encoded ? NULL : find_validator(exchange);
	g_autofree char *label = g_strjoin(" ", build_id_hex(&download->key->id).text,
	                                   artifact_kind_name(download->key->kind), NULL);
	download->draft = draft_new(download->cache, label, &download->refusal);
	return download->draft;
}

static bool continue_file(Download *download, const Exchange *exchange)
{
	if (!download_can_resume(download))
		return refuse(download, "sent a part of the file, unasked");
	g_autofree char *validator = find_validator(exchange);
	g_autofree char *expected = g_strdup_printf("bytes %" PRIu64 "-", download->received);
	const char *range = exchange_header(exchange, "Content-Range");
	if (range && g_str_has_prefix(range, expected) && !download->encoded &&
	    (!validator || g_str_equal(validator, download->validator)))
		return true;
	download_restart(download);
	return false;
}

static bool begin_body(Download *download, const Exchange *exchange)
{
	const char *encoding = exchange_header(exchange, "Content-Encoding");
	download->encoded = encoding && g_ascii_strcasecmp(encoding, "identity") != 0;
	if (download->encoded && (download->uncompressed || download->validator)) {
		if (download->uncompressed)
			return refuse(download, "sent a body that expands like a compression bomb");
		download_restart(download);
		return false;
	}
	download->receiving = exchange->status == 206 ? continue_file(download, exchange)
	                                              : begin_file(download, exchange);
	return download->receiving;
}

static bool expands_too_much(const Download *download, const Exchange *exchange)
{
	if (!download->encoded || download->received < EXPANSION_GRACE)
		return false;
	curl_off_t sent = 0;
	curl_easy_getinfo(exchange->curl, CURLINFO_SIZE_DOWNLOAD_T, &sent);
	return download->received / EXPANSION_RATIO > (uint64_t)sent;
}

bool download_receive(Download *download, const Exchange *exchange, const char *bytes, size_t size)
{
	if (!download->receiving && !begin_body(download, exchange))
		return false;
	uint64_t before = download->received, after = before + size;
	if (download->key->kind != ARTIFACT_SOURCE && before < SELFMAG &&
	    memcmp(bytes, &ELFMAG[before], MIN(size, SELFMAG - before)) != 0)
		return refuse(download, "sent something that is not an ELF file, such as a sign-in page");
	if (download->size && after > download->size)
		return refuse(download, "sent more than the size that it gave");
	if (!check_size(download, after))
		return false;
	if (expands_too_much(download, exchange)) {
		download->uncompressed = true;
		return false;
	}
	/* Step by step, so that a false size cannot empty the cache. */
	if (before == 0 || before / ROOM_STEP != after / ROOM_STEP)
		cache_make_room(download->cache,
		                download->size ? MIN(download->size - before, ROOM_STEP) : ROOM_STEP);
	if (!file_write_all(draft_fd(download->draft), bytes, size))
		return fail(&download->refusal, DBG_ERROR_FAILED, "cannot write to the cache: %s",
		            g_strerror(errno));
	download->received = after;
	return true;
}

/* A build-id says nothing about a source file's content, so all we can do is know a page by sight.
 */
static bool is_web_page(const Download *download, const Exchange *exchange)
{
	const char *type = exchange_header(exchange, "Content-Type");
	bool claims_html = type && strcasestr(type, "html");
	if (g_regex_match_simple("\\.(x?html?|xml|svg|php|tmpl|tpl)$", download->key->source,
	                         G_REGEX_CASELESS | G_REGEX_RAW, 0))
		return claims_html && !exchange_header(exchange, "X-DEBUGINFOD-SIZE");
	char start[512] = "";
	return claims_html || pread(draft_fd(download->draft), start, sizeof start - 1, 0) < 0 ||
	       g_regex_match_simple("^(\\xef\\xbb\\xbf)?\\s*<(!doctype|!--|\\?xml|html|head|body|meta|"
	                            "script|title|div|form|h1)",
	                            start, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* A body that ends only by its connection closing looks the same when cut. */
static bool has_marked_end(const Download *download, const Exchange *exchange)
{
	long version = 0;
	curl_easy_getinfo(exchange->curl, CURLINFO_HTTP_VERSION, &version);
	return download->size || version >= CURL_HTTP_VERSION_2_0 ||
	       exchange_header(exchange, "Content-Length") ||
	       exchange_header(exchange, "Transfer-Encoding");
}

bool download_finish(Download *download, const Exchange *exchange)
{
	if (!download->receiving || download->received == 0)
		return refuse(download, "sent an empty file");
	if (download->size && download->received != download->size)
		return refuse(download, "sent less than the size that it gave");
	if (download->key->kind == ARTIFACT_SOURCE) {
		if (is_web_page(download, exchange))
			return refuse(download, "sent a web page in place of the source file");
		if (!has_marked_end(download, exchange))
			return refuse(download, "gave no length, so the source file may be cut short");
	}
	curl_off_t modified = -1;
	curl_easy_getinfo(exchange->curl, CURLINFO_FILETIME_T, &modified);
	if (modified > 0)
		futimens(draft_fd(download->draft),
		         (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = modified}});
	return true;
}
