#include "proxy/artifacts.h"

#include "base/elf_identity.h"

#include <string.h>

enum {
	/* libdebuginfod follows six. */
	REDIRECTS_MAX = 5
};

typedef enum {
	SECTION_FOUND,
	SECTION_MISSING,
	SECTION_ELSEWHERE, /* a debug file has only its header, and the executable its bytes */
} SectionState;

static SectionState find_section(const CachedFile *file, const char *name, Extent *extent)
{
	g_autoptr(Elf) elf = elf_open(file->fd);
	ElfSection section = {0};
	if (elf && elf_find_section(elf, name, &section) && elf_section_bytes(elf, &section)) {
		*extent = (Extent){file, section.header.sh_offset, section.header.sh_size, true};
		return SECTION_FOUND;
	}
	for (section = (ElfSection){0}; elf && elf_next_section(elf, &section);) {
		if (g_str_equal(section.name, name))
			return SECTION_ELSEWHERE;
	}
	return SECTION_MISSING;
}

static bool send_cached_section(Request *request, ArtifactKind kind)
{
	CacheKey key = {.id = request->route.key.id, .kind = kind};
	g_auto(CachedFile) file = CACHED_FILE_INIT;
	Extent extent;
	if (!cache_open_file(request->server->options.cache, &key, &file, NULL) ||
	    find_section(&file, request->route.name, &extent) != SECTION_FOUND)
		return false;
	fetcher_count(request->server->fetcher, LOOKUP_HIT);
	request_send_file(request, &extent, ANSWER_HIT);
	return true;
}

static void log_miss(const Request *request)
{
	if (request->server->options.misses)
		miss_log_add(request->server->options.misses, &request->route.key);
}

/* A section is cut from a whole file, which can be verified, and never asked of an upstream. The
 * route's key says which file is being looked for: the debug file first, then the executable. */
static bool turn_to_executable(Route *route)
{
	if (route->kind != ROUTE_SECTION || route->key.kind != ARTIFACT_DEBUGINFO)
		return false;
	route->key.kind = ARTIFACT_EXECUTABLE;
	return true;
}

/* These two, and the functions that call them, return false if another file must be looked for. */
static bool take_file(Request *request, const CachedFile *file, Answer answer)
{
	Extent extent = {.file = file, .size = file->status.st_size};
	SectionState state = request->route.kind == ROUTE_SECTION
	                         ? find_section(file, request->route.name, &extent)
	                         : SECTION_FOUND;
	if (state == SECTION_ELSEWHERE && turn_to_executable(&request->route))
		return false;
	if (state == SECTION_FOUND)
		request_send_file(request, &extent, answer);
	else
		request_send_absent(request, ANSWER_ABSENT, 0);
	return true;
}

static bool take_absence(Request *request, unsigned miss_seconds)
{
	log_miss(request);
	/* gdb asks for this index of every library, and no stripped executable has one. */
	bool is_debug_only =
	    request->route.kind == ROUTE_SECTION && g_str_equal(request->route.name, ".gdb_index");
	if (!is_debug_only && turn_to_executable(&request->route))
		return false;
	request_send_absent(request, ANSWER_ABSENT, miss_seconds);
	return true;
}

/* A client gives up on a silent server, but starts its clock again at a redirect. */
static bool send_round_again(Request *request)
{
	const char *text =
	    MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, "waited");
	guint64 rounds = 0;
	if (text && !g_ascii_string_to_unsigned(text, 10, 0, REDIRECTS_MAX - 1, &rounds, NULL))
		return false;
	Response *response = response_text(RESPONSE_PLAIN, "");
	response_add_header(response, "Location", "?waited=%u", (unsigned)rounds + 1);
	request_send(request, MHD_HTTP_TEMPORARY_REDIRECT, response);
	return true;
}

static bool take_fetched(Request *request)
{
	const Fetched *fetched = &request->fetched;
	switch (fetched->outcome) {
	case FETCH_DOWNLOADED:
		return take_file(request, &fetched->file, ANSWER_FETCHED);
	case FETCH_PRESENT:
		return take_file(request, &fetched->file, ANSWER_HIT);
	case FETCH_ABSENT:
		return take_absence(request, fetched->miss_seconds);
	default:
		if (!fetched->still_running || !send_round_again(request)) {
			log_miss(request);
			request_send_unknown(request, fetched->text);
		}
		return true;
	}
}

/* Returns whether that has dealt with the request. */
static bool recognise_jit(Request *request)
{
	JitAnswer answer = jit_ids_examine(request->server->jit, &request->route.key.id);
	if (answer == JIT_YES)
		request_send_absent(request, ANSWER_JIT, 0);
	else if (answer == JIT_ASK_AGAIN)
		request_yield(request);
	return answer != JIT_NO;
}

static bool look_for_file(Request *request)
{
	Server *server = request->server;
	const CacheKey *key = &request->route.key;
	g_auto(CachedFile) file = CACHED_FILE_INIT;
	bool is_cached = cache_open_file(server->options.cache, key, &file, NULL);
	if (!is_cached && jit_ids_contain(server->jit, &key->id)) {
		request_send_absent(request, ANSWER_JIT, 0);
		return true;
	}
	unsigned miss_seconds = 0;
	bool is_settled =
	    copy_is_final(key, &file) || fetcher_would_not_ask(server->fetcher, key, &miss_seconds);
	if (!is_cached && !miss_seconds && key->kind == ARTIFACT_DEBUGINFO && recognise_jit(request))
		return true;
	if (is_settled) {
		fetcher_count(server->fetcher, is_cached ? LOOKUP_HIT : LOOKUP_KNOWN_MISS);
		return is_cached ? take_file(request, &file, ANSWER_HIT)
		                 : take_absence(request, miss_seconds);
	}
	bool is_whole = request->route.kind == ROUTE_FILE;
	request_fetch(request, (FetchRequest){.key = *key,
	                                      .max_size = is_whole ? request_max_size(request) : 0,
	                                      .wait_seconds = server->options.redirect_seconds});
	return true;
}

void artifacts_answer(Request *request)
{
	bool is_done;
	if (request->fetched.is_ready)
		is_done = take_fetched(request);
	else
		is_done = request->route.kind == ROUTE_SECTION &&
		          (send_cached_section(request, ARTIFACT_DEBUGINFO) ||
		           send_cached_section(request, ARTIFACT_EXECUTABLE));
	while (!is_done)
		is_done = look_for_file(request);
}
