/* Runs main() from each library named, in turn and so mostly at one address, both here and in a
 * forked child. Then executes the first argument. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char units[] = "40";

static void run_library(char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	int (*run)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "main") : NULL;
	if (!run)
		abort();
	run(2, (char *[]){path, units, NULL});
	if (fork() == 0) {
		run(2, (char *[]){path, units, NULL});
		_exit(0);
	}
	wait(NULL);
	dlclose(library);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++)
		run_library(argv[i]);
	execl(argv[1], argv[1], units, NULL);
	return EXIT_FAILURE;
}
