/* Counts the samples in each object, and finds the objects that samples merely point into.
 * One thread at a time may use a tally; each core gets its own. */
#pragma once

#include "perfdata/recording.h"

typedef struct Tally Tally;

typedef struct {
	uint64_t samples;
	bool is_touched; /* may be left false for an object in the header, which is needed anyway */
} ObjectTally;

typedef struct {
	bool counts_only;
	bool pointers_are_signed; /* their top bits hold an authentication code, as on aarch64 */
} TallyOptions;

Tally *tally_new(TallyOptions options);
void tally_free(Tally *tally);

void tally_add(Tally *tally, const SampleBatch *batch);
ObjectTally tally_get(const Tally *tally, const MappedObject *object);
