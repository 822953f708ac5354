#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static struct {
	pthread_mutex_t lock; /* guards all of this, and every task's state */
	pthread_cond_t queued, finished;
	GQueue queue;
	unsigned threads, sleeping;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .queued = PTHREAD_COND_INITIALIZER,
          .finished = PTHREAD_COND_INITIALIZER};

unsigned parallel_width(void)
{
	static atomic_uint width;
	if (!width) {
		cpu_set_t allowed;
		int count = sched_getaffinity(0, sizeof allowed, &allowed) ? PARALLEL_MAX_WIDTH
		                                                           : CPU_COUNT(&allowed);
		width = MIN(count, PARALLEL_MAX_WIDTH);
	}
	return width;
}

/* Called with the lock held, which it drops meanwhile. */
static void run_queued(Task *task)
{
	g_queue_unlink(&pool.queue, &task->link);
	task->state = TASK_RUNNING;
	pthread_mutex_unlock(&pool.lock);
	task->run(task->data);
	pthread_mutex_lock(&pool.lock);
	task->state = TASK_IDLE;
	pthread_cond_broadcast(&pool.finished);
}

static void *serve_queue(void *unused G_GNUC_UNUSED)
{
	pthread_mutex_lock(&pool.lock);
	for (;;) {
		if (pool.queue.head) {
			run_queued(pool.queue.head->data);
			continue;
		}
		pool.sleeping++;
		pthread_cond_wait(&pool.queued, &pool.lock);
		pool.sleeping--;
	}
	return NULL;
}

/* Failure is harmless: waiters run their own tasks. */
static void add_thread(void)
{
	sigset_t blocked, previous;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &blocked, &previous);
	pthread_t thread;
	if (pthread_create(&thread, NULL, serve_queue, NULL) == 0) {
		pthread_detach(thread);
		pool.threads++;
	}
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void task_start(Task *task, void (*run)(void *data), void *data)
{
	LOCK_SCOPE(&pool.lock);
	*task = (Task){.run = run, .data = data, .state = TASK_QUEUED, .link.data = task};
	g_queue_push_tail_link(&pool.queue, &task->link);
	if (pool.queue.length > pool.sleeping && pool.threads < parallel_width())
		add_thread();
	pthread_cond_signal(&pool.queued);
}

void task_wait(Task *task)
{
	LOCK_SCOPE(&pool.lock);
	if (task->state == TASK_QUEUED)
		run_queued(task);
	while (task->state != TASK_IDLE)
		pthread_cond_wait(&pool.finished, &pool.lock);
}

bool task_finished(Task *task)
{
	LOCK_SCOPE(&pool.lock);
	return task->state == TASK_IDLE;
}

typedef struct {
	void (*body)(size_t index, unsigned lane, void *data);
	void *data;
	size_t count;
	atomic_size_t next_index;
	atomic_uint next_lane;
} Loop;

static void run_lane(void *data)
{
	Loop *loop = data;
	unsigned lane = loop->next_lane++;
	for (size_t index; (index = loop->next_index++) < loop->count;)
		loop->body(index, lane, loop->data);
}

void parallel_for(size_t count, void (*body)(size_t index, unsigned lane, void *data), void *data)
{
	Loop loop = {.body = body, .data = data, .count = count};
	Task helpers[PARALLEL_MAX_WIDTH];
	size_t lanes = MIN(count, parallel_width());
	for (size_t i = 1; i < lanes; i++)
		task_start(&helpers[i], run_lane, &loop);
	run_lane(&loop);
	for (size_t i = 1; i < lanes; i++)
		task_wait(&helpers[i]);
}
