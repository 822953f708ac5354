/* Asking one upstream for one file: queueing for room and for the lock between processes, trying
 * again after a break, remembering a miss, and publishing. */
#pragma once

#include "cache/lock.h"
#include "fetch/engine.h"
#include "fetch/publication.h"
#include "fetch/upstream.h"

/* What the attempts of one lookup are after. */
typedef struct Goal {
	Engine *engine;
	CacheKey key;
	char *path; /* of the URL */
	char *hops;
	int64_t priority;
	uint64_t serial;
	bool needs_no_lock;
	/* Called when an attempt is over. It may free them all. */
	void (*attempt_over)(struct Goal *goal);
} Goal;

typedef enum {
	ATTEMPT_QUEUED,
	ATTEMPT_RUNNING,
	ATTEMPT_PARKED,
	ATTEMPT_PUBLISHING,
	/* From here on it is over. */
	ATTEMPT_FOUND,
	ATTEMPT_ABSENT,
	ATTEMPT_FAILED,
} AttemptState;

typedef struct {
	Goal *goal;
	Upstream *upstream;
	AttemptState state;
	Download download;
	int64_t body_began_at, advanced_at; /* the latter by a worthwhile amount */
	unsigned exchanges;                 /* started so far */
	CachedFile file;                    /* once found */
	unsigned miss_seconds;              /* once absent */
	char *fault;                        /* once failed */
	bool fault_is_ours;

	/* Private. */
	GSequenceIter *place;
	CacheLock *lock;
	int64_t locked_out_since, lock_tried_at;
	Exchange *exchange;
	Publication *publication;
	uint64_t resumed_at, advanced_to;
	unsigned fruitless;
} Attempt;

/* It may be over at once, in which case `attempt_over` is not called. */
void attempt_init(Attempt *attempt, Goal *goal, Upstream *upstream);

/* Cancels it. One that is publishing is waited for. */
void attempt_done(Attempt *attempt);

/* Sets a running attempt aside, keeping what it can resume, and queues it again. */
void attempt_park(Attempt *attempt);
void attempt_enqueue(Attempt *attempt);

/* Gives up on what has stalled. Returns whether that ended it; `attempt_over` is not called. */
bool attempt_tick(Attempt *attempt, int64_t now);

/* Starts as many queued attempts as the upstream has room for. */
void attempts_launch(const Engine *engine, Upstream *upstream);

/* Ends the attempts whose publishing has finished; with `wait`, all that are publishing. */
void attempts_collect(Engine *engine, bool wait);
