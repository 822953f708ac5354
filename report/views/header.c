#include "report/views/header.h"

#include <inttypes.h>

static void add_text(Buffer *out, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_printf(out, "# %s : ", name);
	buffer_add_printable(out, value);
	buffer_add_char(out, '\n');
}

static void add_time(Buffer *out, const char *name, uint64_t time)
{
	buffer_printf(out, "# time of %s sample : %" PRIu64 ".%06" PRIu64 "\n", name, time / 1000000000,
	              time % 1000000000 / 1000);
}

void header_write(const Recording *recording, Buffer *out)
{
	const RecordingInfo *info = recording_info(recording);
	buffer_add(out, "# ========\n");
	g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(info->recorded_at / 1000000000);
	if (info->recorded_at && date) {
		g_autofree char *text = g_date_time_format(date, "%a %b %_d %T %Y");
		add_text(out, "captured on   ", text);
	}
	add_text(out, "hostname", info->hostname);
	add_text(out, "os release", info->os_release);
	add_text(out, "perf version", info->perf_version);
	add_text(out, "arch", info->arch);
	if (info->cpus_online)
		buffer_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n", info->cpus_online,
		              info->cpus_available);
	add_text(out, "cpudesc", info->cpu_description);
	if (info->total_memory_kb)
		buffer_printf(out, "# total memory : %" PRIu64 " kB\n", info->total_memory_kb);
	add_text(out, "cmdline", info->command_line);
	for (size_t i = 0; i < recording_event_count(recording); i++) {
		g_autofree char *event = g_strconcat("name = ", recording_event(recording, i)->name, NULL);
		add_text(out, "event", event);
	}
	if (info->last_sample_time) {
		add_time(out, "first", info->first_sample_time);
		add_time(out, "last", info->last_sample_time);
		buffer_printf(out, "# sample duration : %10.3f ms\n",
		              (double)(info->last_sample_time - info->first_sample_time) / 1e6);
	}
	buffer_add(out, "# ========\n#\n");
}
