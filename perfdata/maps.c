/* An address space is the root of a persistent treap of disjoint mappings, ordered by address. */
#include "perfdata/map_store.h"

#include "base/flat_table.h"

enum {
	BLOCK_SIZE = 64 << 10
};

typedef struct AddressSpace Node;

struct AddressSpace {
	const Node *lower, *higher;
	const Mapping *mapping;
	uint32_t priority; /* random, and no less than its children's */
	uint32_t epoch;    /* nodes of the store's present epoch have one holder, and may be changed */
};

const Mapping *address_space_find(const AddressSpace *space, uint64_t address)
{
	while (space) {
		const Mapping *mapping = space->mapping;
		if (address < mapping->start)
			space = space->lower;
		else if (address >= mapping->end)
			space = space->higher;
		else
			return mapping;
	}
	return NULL;
}

const Mapping *address_space_next(const AddressSpace *space, uint64_t address)
{
	const Mapping *next = NULL;
	while (space) {
		bool ends_above = space->mapping->end > address;
		if (ends_above)
			next = space->mapping;
		space = ends_above ? space->lower : space->higher;
	}
	return next;
}

void map_store_done(MapStore *store)
{
	for (size_t i = 0; i < store->blocks.count; i++)
		g_free(store->blocks.items[i]);
	vector_done(&store->blocks);
}

static void *store_copy(MapStore *store, const void *value, size_t size)
{
	if (store->free_size < size) {
		store->free_at = g_malloc(BLOCK_SIZE);
		store->free_size = BLOCK_SIZE;
		vector_push(&store->blocks, store->free_at);
	}
	void *copy = memcpy(store->free_at, value, size);
	store->free_at += size;
	store->free_size -= size;
	return copy;
}

static Node *writable(MapStore *store, const Node *node)
{
	if (node->epoch == store->epoch)
		return (Node *)node;
	Node *copy = store_copy(store, node, sizeof *node);
	copy->epoch = store->epoch;
	return copy;
}

/* Parts the mappings that start below `address` from the rest. */
static void split(MapStore *store, const Node *node, uint64_t address, const Node **below,
                  const Node **rest)
{
	while (node) {
		Node *copy = writable(store, node);
		if (copy->mapping->start < address) {
			*below = copy;
			below = &copy->higher;
			node = copy->higher;
		} else {
			*rest = copy;
			rest = &copy->lower;
			node = copy->lower;
		}
	}
	*below = *rest = NULL;
}

static const Node *join(MapStore *store, const Node *lower, const Node *higher)
{
	if (!lower || !higher)
		return lower ? lower : higher;
	Node *top;
	if (lower->priority >= higher->priority) {
		top = writable(store, lower);
		top->higher = join(store, top->higher, higher);
	} else {
		top = writable(store, higher);
		top->lower = join(store, lower, top->lower);
	}
	return top;
}

/* Adds the part [start, end) of a mapping above all of `space`. */
static const Node *append(MapStore *store, const Node *space, const Mapping *mapping,
                          uint64_t start, uint64_t end)
{
	Mapping part = *mapping;
	part.offset += start - part.start;
	part.start = start;
	part.end = end;
	/* Seeded from the clock, so that no file can be made to give a deep tree. */
	store->random = store->random ? store->random + 1 : (uint64_t)g_get_monotonic_time();
	Node node = {.mapping = store_copy(store, &part, sizeof part),
	             .priority = flat_hash(flat_hash(store->random)),
	             .epoch = store->epoch};
	return join(store, space, store_copy(store, &node, sizeof node));
}

const AddressSpace *map_store_add(MapStore *store, const AddressSpace *space,
                                  const Mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return space;
	store->epoch += store->sealed;
	store->sealed = false;

	const Mapping *first = address_space_find(space, mapping->start);
	const Mapping *last = address_space_find(space, mapping->end - 1);
	const Node *below, *rest, *covered, *above;
	split(store, space, first ? first->start : mapping->start, &below, &rest);
	split(store, rest, mapping->end, &covered, &above);
	if (first && first->start < mapping->start)
		below = append(store, below, first, first->start, mapping->start);
	if (mapping->object)
		below = append(store, below, mapping, mapping->start, mapping->end);
	if (last && last->end > mapping->end)
		below = append(store, below, last, mapping->end, last->end);
	return join(store, below, above);
}
