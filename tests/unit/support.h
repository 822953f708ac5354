/* What every cmocka test includes: cmocka, after the headers that it needs, and a scratch folder.
 */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
/* cmocka has a macro of the same name. */
#undef fail

#include <cmocka.h>

/* cmocka set-up and teardown. *state is a fresh folder's path, which is also HOME meanwhile. */
int scratch_setup(void **state);
int scratch_teardown(void **state);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
