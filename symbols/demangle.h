/* Readable names for C++, Rust and OCaml symbols. */
#pragma once

#include <stdbool.h>

/* NULL if the name is not mangled; else free it with g_free(). A clone's suffix, such as .cold, and
 * a symbol version or @plt are kept. */
char *demangle(const char *name, bool with_parameters);
