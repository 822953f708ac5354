#include "symbols/demangle.h"

#include <glib.h>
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

static void append_piece(const char *piece, size_t length, void *out)
{
	if (((GString *)out)->len < MAX_NAME_LENGTH)
		g_string_append_len(out, piece, length);
}

/* Rust's older names are valid C++ ones too, so it goes first. It drops LLVM's suffixes itself. */
static bool demangle_rust(const char *name, GString *out)
{
	if (rust_demangle_callback(name, 0, append_piece, out))
		return true;
	g_string_truncate(out, 0);
	return false;
}

static bool demangle_cxx(const char *name, bool with_parameters, GString *out)
{
	/* The limit on recursion is really one of about 1,000 characters, which templates often pass.
	 */
	int options = (with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0) |
	              (strlen(name) < 16384 ? DMGL_NO_RECURSE_LIMIT : 0);
	if (!cplus_demangle_v3_callback(name, options, append_piece, out))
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
	if (!demangle_ocaml(bare, out) && !demangle_rust(bare, out) &&
	    !demangle_cxx(bare, with_parameters, out))
		return NULL;
	g_string_append(out, version);
	return g_string_free(g_steal_pointer(&out), FALSE);
}
