#include "perfdata/chunk.h"

#include "base/parallel.h"

#include <signal.h>
#include <sys/mman.h>

enum {
	MAX_SPARE_BUFFERS = 32
};

static struct {
	/* The SIGBUS handler takes this lock too. That is safe, because the signal comes only from
	 * reading a chunk, which nobody does while holding it. */
	pthread_mutex_t lock;
	GQueue mapped;
	GQueue spare; /* kept because faulting in a fresh buffer costs more than filling it */
	struct sigaction previous_action;
	atomic_uint faults;
} chunks = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool replace_with_zeros(const uint8_t *address)
{
	LOCK_SCOPE(&chunks.lock);
	for (GList *link = chunks.mapped.head; link; link = link->next) {
		Chunk *chunk = link->data;
		if (address >= chunk->bytes && address < chunk->bytes + chunk->size) {
			chunks.faults++;
			return mmap(chunk->bytes, chunk->size, PROT_READ,
			            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
		}
	}
	return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	if (info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr))
		return;
	sigaction(number, &chunks.previous_action, NULL);
	raise(number);
}

static void catch_bus_errors(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
	sigaction(SIGBUS, &action, &chunks.previous_action);
}

unsigned chunk_fault_count(void)
{
	return chunks.faults;
}

static Chunk *take_spare(void)
{
	LOCK_SCOPE(&chunks.lock);
	GList *link = g_queue_pop_head_link(&chunks.spare);
	return link ? link->data : NULL;
}

static bool keep_spare(Chunk *chunk)
{
	LOCK_SCOPE(&chunks.lock);
	if (chunks.spare.length >= MAX_SPARE_BUFFERS)
		return false;
	g_queue_push_head_link(&chunks.spare, &chunk->link);
	return true;
}

Chunk *chunk_new(size_t size)
{
	Chunk *chunk = size == CHUNK_BUFFER_SIZE ? take_spare() : NULL;
	if (!chunk)
		chunk = g_malloc(sizeof *chunk + size);
	*chunk =
	    (Chunk){.bytes = (uint8_t *)(chunk + 1), .size = size, .references = 1, .link.data = chunk};
	return chunk;
}

Chunk *chunk_map(int fd, uint64_t offset, size_t size, GError **error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, catch_bus_errors);

	uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, (off_t)offset);
	if (bytes == MAP_FAILED) {
		error_set_from_errno(error, "cannot map it into memory");
		return NULL;
	}
	Chunk *chunk = g_new(Chunk, 1);
	*chunk =
	    (Chunk){.bytes = bytes, .size = size, .references = 1, .mapped = true, .link.data = chunk};
	LOCK_SCOPE(&chunks.lock);
	g_queue_push_head_link(&chunks.mapped, &chunk->link);
	return chunk;
}

static void forget_mapping(Chunk *chunk)
{
	LOCK_SCOPE(&chunks.lock);
	g_queue_unlink(&chunks.mapped, &chunk->link);
}

void chunk_unref(Chunk *chunk)
{
	if (!chunk || atomic_fetch_sub_explicit(&chunk->references, 1, memory_order_acq_rel) > 1)
		return;
	if (chunk->mapped) {
		forget_mapping(chunk);
		munmap(chunk->bytes, chunk->size);
	} else if (chunk->size == CHUNK_BUFFER_SIZE && keep_spare(chunk)) {
		return;
	}
	g_free(chunk);
}
