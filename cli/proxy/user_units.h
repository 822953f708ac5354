/* The systemd units that start this user's proxy on demand. */
#pragma once

#include "base/error.h"

/* Where none are installed, as in a checkout, it first writes a pair that name this program. */
bool user_units_enable(GError **error);

/* Stops and disables them as far as it can, and removes any that were written here. */
void user_units_disable(void);
