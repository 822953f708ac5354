/* The recorded machine as its records unfold: threads and their names, processes and their maps. */
#pragma once

#include "perfdata/description.h"

typedef struct Machine Machine;

/* The description must outlive the machine, which adds to its objects. */
Machine *machine_new(const Description *description);
void machine_free(Machine *machine);

/* Takes records in time order, and ignores those that change nothing. False if one is damaged. */
bool machine_apply(Machine *machine, Record record);

/* Fills in a sample's name and maps, as they are now. */
void machine_place(Machine *machine, Sample *sample);
