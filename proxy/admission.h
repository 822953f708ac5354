/* Whether a request is served at all: the limits, the token, and keeping web pages out. */
#pragma once

#include "proxy/request.h"

/* Reads the request's headers. False if it has been refused. */
bool admit_request(Request *request, const char *method);
