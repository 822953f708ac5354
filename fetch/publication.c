#include "fetch/publication.h"

#include <string.h>

static const char *given_name(const Download *download)
{
	static const char prefix[] = "X-DEBUGINFOD-FILE: ";
	for (guint i = 0; download->key->kind != ARTIFACT_SOURCE && i < download->headers->len; i++) {
		const char *line = download->headers->pdata[i];
		if (g_str_has_prefix(line, prefix))
			return line + strlen(prefix);
	}
	return NULL;
}

static void *publish(void *data)
{
	Publication *publication = data;
	Download *download = publication->download;
	PublishOptions options = {.name = given_name(download),
	                          .headers = (const char *const *)download->headers->pdata,
	                          .opened = &publication->file};
	draft_publish(download->draft, download->key, &options, &publication->error);
	atomic_store(&publication->finished, true);
	curl_multi_wakeup(publication->multi);
	return NULL;
}

Publication *publication_start(Download *download, CURLM *multi)
{
	Publication *publication = g_new(Publication, 1);
	*publication = (Publication){.file = CACHED_FILE_INIT, .download = download, .multi = multi};
	publication->has_thread = pthread_create(&publication->thread, NULL, publish, publication) == 0;
	if (!publication->has_thread)
		publish(publication);
	return publication;
}

void publication_wait(Publication *publication)
{
	if (publication->has_thread)
		pthread_join(publication->thread, NULL);
	publication->has_thread = false;
}

void publication_free(Publication *publication)
{
	if (!publication)
		return;
	publication_wait(publication);
	cached_file_done(&publication->file);
	g_clear_error(&publication->error);
	g_free(publication);
}
