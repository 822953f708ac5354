/* dbgproxy: the caching debuginfod proxy. */
#include "cli/command.h"
#include "cli/proxy/commands.h"

#include <string.h>

/* clang-format off */
const char proxy_help[] =
	"Usage: dbgproxy [OPTIONS]\n"
	"       dbgproxy run [OPTIONS] -- COMMAND...\n"
	"       dbgproxy setup [--upstream URL] [--undo]\n"
	"Serves debug files from a cache, fetching what it lacks from debuginfod servers.\n"
	"It prints its URL, which belongs, alone, in DEBUGINFOD_URLS.\n"
	"\n"
	"  run    runs a command with a proxy of its own, and ends with its status\n"
	"  setup  keeps a proxy running for this user, with today's upstreams\n"
	"\n"
	"      --listen ADDR:PORT  where to serve (default " LISTENER_DEFAULT "; port 0 picks one)\n"
	"      --public            serve other machines without a token\n"
	SETTINGS_HELP
	"      --misses FILE       list what was not there, for 'dbgprefetch --ids FILE'\n"
	"      --redirect-after N  keep a waiting client from timing out every N seconds\n"
	"                          (default 60)\n"
	"  -v, --verbose           log every lookup\n"
	"      --addr2line         run: make dbgaddr2line the command's addr2line\n"
	"      --no-addr2line      run: do not, even for 'perf report' and its kin\n"
	"      --undo              setup: take it back\n"
	"  -h, --help              show this help\n"
	"      --version           show the version\n";
/* clang-format on */

int main(int argc, char **argv)
{
	command_init("dbgproxy");
	if (argc > 1 && strcmp(argv[1], "run") == 0)
		return proxy_run(argc - 1, argv + 1);
	if (argc > 1 && strcmp(argv[1], "setup") == 0)
		return proxy_setup(argc - 1, argv + 1);
	return proxy_serve(argc, argv);
}
