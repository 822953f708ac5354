#include "symbols/demangle.h"

#include <glib.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* A short mangled name can stand for an exponentially long one. */
enum {
	MAX_NAME_LENGTH = 1 << 16
};

/* caml, a module path joined by "__", "." or "$", then $XX for other characters. */
static bool demangle_ocaml(const char *name, GString *out)
{
	if (!g_str_has_prefix(name, "caml") || !g_ascii_isupper(name[4]))
		return false;
	for (const char *at = name + 4; *at; at++) {
		if (at[0] == '_' && at[1] == '_') {
			g_string_append_c(out, '.');
			at++;
		} else if (at[0] == '$' && at[1] >= '2' && at[1] <= '7' && g_ascii_isxdigit(at[2])) {
			g_string_append_c(out, g_ascii_xdigit_value(at[1]) << 4 | g_ascii_xdigit_value(at[2]));
			at += 2;
		} else {
			g_string_append_c(out, *at == '$' ? '.' : *at);
		}
	}
	return true;
}

typedef struct {
	GString *text;
	jmp_buf too_long;
} Output;

/* The demanglers cannot be told to stop, but keep their state on the stack. */
static void append_piece(const char *piece, size_t length, void *data)
{
	Output *output = data;
	if (g_string_append_len(output->text, piece, length)->len > MAX_NAME_LENGTH)
		longjmp(output->too_long, 1);
}

static bool run_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
                          const char *name, int options, GString *out)
{
	Output output = {.text = out};
	if (setjmp(output.too_long) == 0) {
		if (demangler(name, options, append_piece, &output))
			return true;
	}
	g_string_truncate(out, 0);
	return false;
}

static bool demangle_cxx(const char *name, bool with_parameters, GString *out)
{
	/* The limit on recursion is really one of about 1,000 characters, which templates often pass.
	 */
	int options = (with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0) |
	              (strlen(name) < 16384 ? DMGL_NO_RECURSE_LIMIT : 0);
	if (!run_demangler(cplus_demangle_v3_callback, name, options, out))
		return false;
	const char *clone_suffix = strchr(name, '.');
	if (clone_suffix && !with_parameters)
		g_string_append(out, clone_suffix);
	return true;
}

char *demangle(const char *name, bool with_parameters)
{
	if (name[0] != '_' && name[0] != 'c')
		return NULL;
	const char *version = strchrnul(name, '@');
	g_autofree char *bare = g_strndup(name, version - name);
	g_autoptr(GString) out = g_string_new(NULL);
	/* Rust's older names are valid C++ ones too, so it goes first. */
	if (!demangle_ocaml(bare, out) && !run_demangler(rust_demangle_callback, bare, 0, out) &&
	    !demangle_cxx(bare, with_parameters, out))
		return NULL;
	g_string_append(out, version);
	return g_string_free(g_steal_pointer(&out), FALSE);
}
