/* Joins the two vocabularies: what a recording says of a file, as a question for the locator. */
#pragma once

#include "perfdata/recording.h"
#include "symbols/locator.h"

/* False for an object that has no files, such as a BPF program. The query borrows the recording's
 * strings. */
bool module_query(const Recording *recording, const MappedObject *mapped, ObjectQuery *query);
