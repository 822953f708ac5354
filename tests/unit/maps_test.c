/* Address spaces against a model that is too simple to be wrong. */
#include "perfdata/map_store.h"
#include "tests/unit/support.h"

enum {
	ADDRESSES = 96,
	SNAPSHOTS = 1500,
	JIT_MAPS = 100000,
};

typedef struct {
	const AddressSpace *space;
	const MappedObject *objects[ADDRESSES];
	uint64_t offsets[ADDRESSES];
} Snapshot;

static void change_at_random(MapStore *store, Snapshot *snapshot, GRand *random)
{
	static const MappedObject objects[4];
	uint64_t start = g_rand_int_range(random, 0, ADDRESSES);
	uint64_t size = g_rand_int_range(random, 0, g_rand_boolean(random) ? 4 : 30);
	size_t which = g_rand_int_range(random, 0, G_N_ELEMENTS(objects) + 1);
	Mapping mapping = {.start = start,
	                   .end = MIN(start + size, ADDRESSES),
	                   .offset = g_rand_int(random),
	                   .object = which < G_N_ELEMENTS(objects) ? &objects[which] : NULL};
	snapshot->space = map_store_add(store, snapshot->space, &mapping);
	for (uint64_t address = start; address < mapping.end; address++) {
		snapshot->objects[address] = mapping.object;
		snapshot->offsets[address] = mapping.offset + address - start;
	}
}

static void check_snapshot(const Snapshot *snapshot)
{
	const Mapping *following = NULL;
	for (uint64_t address = ADDRESSES; address-- > 0;) {
		const Mapping *found = address_space_find(snapshot->space, address);
		assert_ptr_equal(found ? found->object : NULL, snapshot->objects[address]);
		if (found) {
			assert_int_equal(found->offset + address - found->start, snapshot->offsets[address]);
			following = found;
		}
		assert_ptr_equal(address_space_next(snapshot->space, address), following);
	}
}

static void later_changes_leave_every_snapshot_as_it_was(void **state G_GNUC_UNUSED)
{
	MapStore store = {0};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree Snapshot *snapshots = g_new0(Snapshot, SNAPSHOTS);
	for (int i = 1; i < SNAPSHOTS; i++) {
		snapshots[i] = snapshots[g_rand_int_range(random, MAX(i - 8, 0), i)];
		for (int changes = g_rand_int_range(random, 1, 5); changes > 0; changes--)
			change_at_random(&store, &snapshots[i], random);
		map_store_seal(&store);
	}
	for (int i = 0; i < SNAPSHOTS; i++)
		check_snapshot(&snapshots[i]);
	map_store_done(&store);
}

static void a_snapshot_per_jit_map_takes_logarithmic_room(void **state G_GNUC_UNUSED)
{
	static const MappedObject object;
	MapStore store = {0};
	const AddressSpace *space = NULL;
	for (uint64_t i = 0; i < JIT_MAPS; i++) {
		space = map_store_add(&store, space,
		                      &(Mapping){.start = 16 * i, .end = 16 * i + 8, .object = &object});
		map_store_seal(&store);
	}
	assert_non_null(address_space_find(space, 16 * (JIT_MAPS - 1)));
	/* Blocks are 64 kB, so this allows about a kilobyte for each map. */
	assert_in_range(store.blocks.count, 1, JIT_MAPS / 64);
	map_store_done(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
	    cmocka_unit_test(later_changes_leave_every_snapshot_as_it_was),
	    cmocka_unit_test(a_snapshot_per_jit_map_takes_logarithmic_room),
	};
	return cmocka_run_group_tests_name("maps", tests, NULL, NULL);
}
