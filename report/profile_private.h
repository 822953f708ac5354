/* What profile.c, which reads samples, shares with profile_names.c, which names their frames. */
#pragma once

#include "base/flat_table.h"
#include "report/profile.h"
#include "report/sites.h"

typedef struct {
	bool no_demangle;
	IndexSet indexes;
	VECTOR(const SiteObject *) owners;  /* by module */
	VECTOR(FlatTable) location_numbers; /* by module: from a located address */
	VECTOR(Frame) frames;
	uint32_t named; /* the locations before this have their frames */
	FlatTable function_numbers;
	FlatTable text_numbers; /* from the address of a string in an index, into `texts` */
	VECTOR(const char *) texts;
	GStringChunk *strings;
	Resolution resolution;
} ProfileNames;

ProfileNames *profile_names(Profile *profile);
void profile_names_done(ProfileNames *names);

/* Names a few more locations, unless that would mean waiting for an index. False if it named none.
 */
bool profile_name_ahead(Profile *profile);

/* Gives a site its location, and its object a module if that has none. */
uint32_t profile_add_site(Profile *profile, Site *site);
