/* Work on all cores, through one pool of threads that starts on first use.
 *
 * Whoever waits for a task that no thread has taken runs it, so tasks may start and wait for others
 * without deadlock. Pool threads block every signal but the faults. */
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* Caller-owned, and private to the pool. It must stay in place until task_wait has returned. */
typedef struct {
	void (*run)(void *data);
	void *data;
	enum {
		TASK_IDLE,
		TASK_QUEUED,
		TASK_RUNNING
	} state;
	GList link;
} Task;

void task_start(Task *task, void (*run)(void *data), void *data);

/* Any thread may wait, any number of times; a zeroed task counts as finished. */
void task_wait(Task *task);
bool task_finished(Task *task);

enum {
	PARALLEL_MAX_WIDTH = 32
};

/* The number of cores that this process may use, up to that. */
unsigned parallel_width(void);

/* Calls `body` for each index, lowest first, and returns when all are done. Calls that share a
 * `lane`, which is below parallel_width(), never overlap: use it to index scratch state. */
void parallel_for(size_t count, void (*body)(size_t index, unsigned lane, void *data), void *data);

/* Holds a mutex until the end of the enclosing block. */
#define LOCK_SCOPE(mutex)                                                                          \
	ScopeLock G_PASTE(held_, __LINE__) __attribute__((cleanup(scope_unlock), unused)) =            \
	    scope_lock(mutex)

typedef pthread_mutex_t *ScopeLock;

static inline ScopeLock scope_lock(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void scope_unlock(ScopeLock *mutex)
{
	pthread_mutex_unlock(*mutex);
}
