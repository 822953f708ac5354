/* Publishes a finished download on a thread of its own, since that reads the whole file and waits
 * for the disk. */
#pragma once

#include "fetch/download.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
	atomic_bool finished;
	/* These two may be read once it has finished. */
	CachedFile file;
	GError *error;

	/* Private. */
	Download *download;
	CURLM *multi;
	pthread_t thread;
	bool has_thread;
} Publication;

/* Leave the download alone until this is freed. `multi` is woken at the finish. */
Publication *publication_start(Download *download, CURLM *multi);

/* Waits for it to finish. */
void publication_wait(Publication *publication);
void publication_free(Publication *publication);
