#include "symbols/provenance.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/host.h"
#include "symbols/symbol_list.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

bool recorded_on_this_host(const ObjectQuery *query)
{
	return !query->hostname || strcmp(query->hostname, this_host()->names.nodename) == 0;
}

bool recorded_since_boot(const ObjectQuery *query)
{
	return query->recorded_at == 0 || query->recorded_at >= this_host()->booted_at;
}

bool recorded_on_this_kernel(const ObjectQuery *query)
{
	const Host *host = this_host();
	if (query->kernel_id.size > 0 && host->kernel_id.size > 0)
		return build_id_matches(&query->kernel_id, &host->kernel_id);
	if (!recorded_on_this_host(query) || !recorded_since_boot(query))
		return false;
	if (query->os_release)
		return strcmp(query->os_release, host->names.release) == 0;
	/* An old pipe, or a file that was cut short, has only the kernel's address to go by. */
	return query->reference_address != 0 &&
	       query->reference_address == kallsyms_find(PROC_KALLSYMS, query->reference_symbol);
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
	/* A match on inode and generation identifies the file even under another host name, as in a
	 * container. The inode number alone may be shared by machines cloned from one image. */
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
	if (is_same_inode(query, fd, &status)) {
		int64_t written = statx_nanoseconds(status.stx_mtime);
		return written > query->recorded_at && written <= query->id_read_at;
	}
	/* A copy that arrived later cannot be where the id came from. */
	int64_t arrived =
	    statx_nanoseconds(status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime);
	return arrived <= query->id_read_at;
}

bool file_is_as_recorded(const ObjectQuery *query, const char *path)
{
	struct statx status;
	AUTO_CLOSE int fd = open_with_status(path, &status);
	if (fd < 0 || !is_same_inode(query, fd, &status))
		return false;
	/* Only ctime shows a `cp -p` over the file, but links to it from perf's cache move that too, as
	 * they come and go. Package managers never write over a file. */
	bool is_packaged =
	    g_str_has_prefix(query->path, "/usr/") && !g_str_has_prefix(query->path, "/usr/local/");
	int64_t changed = statx_nanoseconds(is_packaged || status.stx_nlink > 1 ? status.stx_mtime
	                                                                        : status.stx_ctime);
	if (status.stx_mask & STATX_BTIME)
		changed = MAX(changed, statx_nanoseconds(status.stx_btime));
	return query->recorded_at == 0 || changed <= query->recorded_at;
}

bool process_is_as_recorded(const ObjectQuery *query)
{
	if (query->pid <= 0 || !recorded_on_this_host(query) || !recorded_since_boot(query))
		return false;
	g_autofree char *path = g_strdup_printf("/proc/%d/stat", query->pid);
	g_autofree char *text = text_read_file(path, 4096, NULL);
	/* The start time, in ticks since boot, is the twentieth field after the name. */
	const char *field = text ? strrchr(text, ')') : NULL;
	for (int i = 0; i < 20 && field; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;
	int64_t started = this_host()->booted_at +
	                  g_ascii_strtoll(field, NULL, 10) * (1000000000 / sysconf(_SC_CLK_TCK));
	return query->recorded_at == 0 || started <= query->recorded_at;
}

bool jit_map_is_as_recorded(const ObjectQuery *query)
{
	struct statx status;
	return statx(AT_FDCWD, query->path, 0, STATX_MTIME, &status) == 0 &&
	       recorded_on_this_host(query) &&
	       recorded_since_boot(query) ==
	           (statx_nanoseconds(status.stx_mtime) >= this_host()->booted_at);
}

bool module_was_replaced(const ObjectQuery *query)
{
	g_autofree char *name = kallsyms_module_name(query->path);
	g_autofree char *path = g_strdup_printf("/sys/module/%.*s/notes/.note.gnu.build-id",
	                                        (int)strlen(name) - 2, name + 1);
	BuildId loaded;
	return query->id.size > 0 && host_read_id(path, &loaded) &&
	       !build_id_matches(&query->id, &loaded);
}
