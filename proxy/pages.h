/* Answering for what is not a file: /metadata, /metrics, /status and /. */
#pragma once

#include "proxy/request.h"

/* Called when the request arrives, and again if it has waited. */
void pages_answer(Request *request);
