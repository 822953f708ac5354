/* Answering for /buildid/: from the cache, from what is known to be absent, or after a fetch. */
#pragma once

#include "proxy/request.h"

/* Called when the request arrives, and again each time that it has waited. */
void artifacts_answer(Request *request);
