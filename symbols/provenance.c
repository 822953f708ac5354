#include "symbols/provenance.h"

#include "base/file.h"
#include "symbols/machine.h"
#include "symbols/symbol_list.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

bool recorded_on_this_host(const ObjectQuery *query)
{
	return !query->hostname || strcmp(query->hostname, this_machine()->names.nodename) == 0;
}

bool recorded_since_boot(const ObjectQuery *query)
{
	return query->recorded_at == 0 || query->recorded_at >= this_machine()->booted_at;
}

bool recorded_on_this_kernel(const ObjectQuery *query)
{
	const Machine *machine = this_machine();
	if (query->kernel_id.size > 0 && machine->kernel_id.size > 0)
		return build_id_matches(&query->kernel_id, &machine->kernel_id);
	if (!recorded_on_this_host(query) || !recorded_since_boot(query))
		return false;
	if (query->os_release)
		return strcmp(query->os_release, machine->names.release) == 0;
	/* An old pipe, or a file that was cut short, has only the kernel's address to go by. */
	return query->reference_address != 0 &&
	       query->reference_address == kallsyms_find(PROC_KALLSYMS, query->reference_symbol);
}

static int64_t nanoseconds(struct statx_timestamp time)
{
	return CLAMP(time.tv_sec, 0, INT64_MAX / 1000000000 - 1) * 1000000000 + time.tv_nsec;
}

static bool is_same_inode(const ObjectQuery *query, int fd, const struct statx *status)
{
	if (query->inode == 0 || query->inode != status->stx_ino)
		return false;
	/* btrfs and overlayfs show stat a made-up device, with major 0, that the kernel does not
	 * record. */
	if (status->stx_dev_major != 0 &&
	    query->device != makedev(status->stx_dev_major, status->stx_dev_minor))
		return false;
	long generation = 0;
	if (query->inode_generation != 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != (uint32_t)query->inode_generation)
		return false;
	/* Machines cloned from one image share inode numbers, and drift apart. A random generation
	 * identifies the file even so, as it does for a container with a host name of its own. */
	return generation != 0 || recorded_on_this_host(query);
}

static int open_with_status(const char *path, struct statx *status)
{
	AUTO_CLOSE int fd = path ? file_open_regular(path, NULL, NULL) : -1;
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) != 0)
		return -1;
	return g_steal_fd(&fd);
}

bool file_took_recorded_path(const ObjectQuery *query)
{
	if (query->id_read_at == 0 || query->inode == 0 || !recorded_on_this_host(query) ||
	    !recorded_since_boot(query))
		return false;
	struct statx status;
	AUTO_CLOSE int fd = open_with_status(query->path, &status);
	if (fd < 0)
		return false;
	/* A copy that arrived later cannot be where the id came from. */
	int64_t arrived =
	    nanoseconds(status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime);
	return arrived <= query->id_read_at && !is_same_inode(query, fd, &status);
}

bool file_is_as_recorded(const ObjectQuery *query, const char *path)
{
	struct statx status;
	AUTO_CLOSE int fd = open_with_status(path, &status);
	if (fd < 0 || !is_same_inode(query, fd, &status))
		return false;
	/* Only ctime shows a `cp -p` over the file, but linking it into perf's cache moves that too. */
	int64_t changed = nanoseconds(status.stx_nlink > 1 ? status.stx_mtime : status.stx_ctime);
	if (status.stx_mask & STATX_BTIME)
		changed = MAX(changed, nanoseconds(status.stx_btime));
	return query->recorded_at == 0 || changed <= query->recorded_at;
}

bool jit_map_is_as_recorded(const ObjectQuery *query)
{
	struct statx status;
	return statx(AT_FDCWD, query->path, 0, STATX_MTIME, &status) == 0 &&
	       recorded_on_this_host(query) &&
	       recorded_since_boot(query) ==
	           (nanoseconds(status.stx_mtime) >= this_machine()->booted_at);
}
