/* The text of each location's frames, formatted once, for the formats that print every sample.
 *
 * Only the run-time address differs between uses of a location, from one process to another, so it
 * is overwritten in place. Zeroed is empty. */
#pragma once

#include "report/views/buffer.h"
#include "report/views/summary.h"

typedef struct {
	Slice text;
	uint64_t ip;
	uint32_t first_mark, mark_count;
} LocationText;

typedef struct {
	Buffer bytes;
	VECTOR(LocationText) locations;
	VECTOR(Slice) marks; /* where the digits of run-time addresses lie in `bytes` */
	Buffer digits;
} FrameTexts;

void frame_texts_done(FrameTexts *texts);

typedef struct {
	/* Adds a location's text to `bytes`, writing the address with frame_texts_add_ip. */
	void (*format)(void *data, uint32_t location, uint64_t ip);
	int ip_width;
	bool steps_back; /* addresses are those of looked_up_ip */
} FrameStyle;

/* The run-time address that a location stands for: `ip`, less one if that is a return address.
 * Objects are loaded at even addresses, so the lowest bit tells. */
static inline uint64_t looked_up_ip(uint64_t ip, const Location *location)
{
	return ip - ((ip - location->address) & 1);
}

/* In hex, aligned to the right of `width` columns. */
void frame_texts_add_ip(FrameTexts *texts, uint64_t ip, int width);

/* Adds the sample's frames to `out`, innermost first. */
void frame_texts_write(FrameTexts *texts, const Profile *profile, const ProfileSample *sample,
                       Buffer *out, const FrameStyle *style, void *data);
