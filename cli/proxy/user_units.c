#include "cli/proxy/user_units.h"

#include <string.h>
#include <unistd.h>

#define MARK "# Written by 'dbgproxy setup'.\n"

/* The same templates that `make install` fills in. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
	extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(user_socket_unit, "systemd/user/dbgproxy.socket.in");
EMBED(user_service_unit, "systemd/user/dbgproxy.service.in");

static const struct {
	const char *name, *text;
} units[] = {{"dbgproxy.socket", user_socket_unit}, {"dbgproxy.service", user_service_unit}};

static bool systemctl(const char *arguments, GError **error)
{
	g_autofree char *command = g_strconcat("systemctl --user ", arguments, NULL);
	g_autofree char *output = NULL, *complaint = NULL;
	int status = -1;
	if (g_spawn_command_line_sync(command, &output, &complaint, &status, NULL) && status == 0)
		return true;
	return fail(
	    error, DBG_ERROR_FAILED,
	    "'%s' failed (%s). Without systemd, start 'dbgproxy &' when you log in, and put the "
	    "URL that it prints in DEBUGINFOD_URLS",
	    command, complaint ? g_strdelimit(g_strstrip(complaint), "\n", ' ') : "not found");
}

static char *unit_path(size_t index)
{
	return g_build_filename(g_get_user_config_dir(), "systemd", "user", units[index].name, NULL);
}

static bool was_written_here(const char *path)
{
	g_autofree char *text = NULL;
	return g_file_get_contents(path, &text, NULL, NULL) && g_str_has_prefix(text, MARK);
}

static bool write_unit(size_t index, GError **error)
{
	g_autofree char *path = unit_path(index);
	if (access(path, F_OK) == 0 && !was_written_here(path))
		return true;
	g_autofree char *self = g_file_read_link("/proc/self/exe", error);
	if (!self)
		return false;
	g_autofree char *bin = g_path_get_dirname(self);
	g_autoptr(GString) escaped = g_string_new(bin);
	g_string_replace(escaped, "%", "%%", 0);
	g_autoptr(GString) text = g_string_append(g_string_new(MARK), units[index].text);
	g_string_replace(text, "@BINDIR@", escaped->str, 0);
	g_autofree char *folder = g_path_get_dirname(path);
	g_mkdir_with_parents(folder, 0700);
	return g_file_set_contents(path, text->str, text->len, error);
}

bool user_units_enable(GError **error)
{
	if (!systemctl("daemon-reload", error))
		return false;
	g_autofree char *own = unit_path(0);
	if ((was_written_here(own) || !systemctl("cat dbgproxy.socket", NULL)) &&
	    !(write_unit(0, error) && write_unit(1, error) && systemctl("daemon-reload", error)))
		return false;
	/* A proxy that is running has not seen the upstreams that were just saved. */
	return systemctl("enable --now dbgproxy.socket", error) &&
	       systemctl("try-restart dbgproxy.service", error);
}

void user_units_disable(void)
{
	systemctl("disable --now dbgproxy.socket", NULL);
	systemctl("stop dbgproxy.service", NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		g_autofree char *path = unit_path(i);
		if (was_written_here(path))
			unlink(path);
	}
	systemctl("daemon-reload", NULL);
}
