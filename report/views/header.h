/* What --header prints: where and how a recording was made, as comment lines. */
#pragma once

#include "report/views/view.h"

void header_write(const Recording *recording, Buffer *out);
