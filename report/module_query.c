#include "report/module_query.h"

#include "cache/perf_cache.h"

#include <string.h>

static const MappedObject *find_kernel(const Recording *recording)
{
	/* perf describes the kernel before any process, so this stops at once. */
	size_t count = MIN(recording_object_count(recording), 4096);
	for (size_t i = 0; i < count; i++) {
		const MappedObject *object = recording_object(recording, i);
		if (object->kind == MAPPED_KERNEL && object->reference_symbol)
			return object;
	}
	return NULL;
}

bool module_query(const Recording *recording, const MappedObject *mapped, ObjectQuery *query)
{
	static const ObjectKind kinds[] = {
	    [MAPPED_FILE] = OBJECT_ELF,
	    [MAPPED_VDSO] = OBJECT_VDSO,
	    [MAPPED_ANONYMOUS] = OBJECT_JIT_MAP,
	    [MAPPED_KERNEL] = OBJECT_KERNEL,
	    [MAPPED_KERNEL_MODULE] = OBJECT_KERNEL_MODULE,
	};
	if (mapped->kind == MAPPED_KERNEL_SYMBOL)
		return false;
	const RecordingInfo *info = recording_info(recording);
	*query = (ObjectQuery){
	    .kind = kinds[mapped->kind],
	    .id = mapped->id,
	    .path = mapped->path,
	    .device = mapped->device,
	    .inode = mapped->inode,
	    .inode_generation = mapped->inode_generation,
	    .pid = mapped->pid,
	    .recorded_at = mapped->mapped_at ? mapped->mapped_at : info->recorded_at,
	    .fingerprint = info->fingerprint,
	    .hostname = info->hostname,
	    .os_release = info->os_release,
	};
	if (mapped->kind == MAPPED_FILE && mapped->id_by_path)
		query->id_read_at = info->recorded_at + (info->last_sample_time - info->first_sample_time);
	/* `perf inject` makes these after the run, as it writes the recording, and makes up a
	 * generation. */
	if (mapped->kind == MAPPED_FILE && perf_path_is_jitted(mapped->path)) {
		query->recorded_at = info->modified_at;
		query->inode_generation = 0;
	}
	if (mapped->kind == MAPPED_FILE || mapped->kind == MAPPED_ANONYMOUS)
		return true;
	const MappedObject *kernel = mapped->kind == MAPPED_KERNEL ? mapped : find_kernel(recording);
	if (kernel) {
		query->kernel_id = kernel->id;
		query->reference_symbol = kernel->reference_symbol;
		query->reference_address = kernel->reference_address;
	}
	return true;
}
