#include "report/views/frame_texts.h"

void frame_texts_done(FrameTexts *texts)
{
	buffer_done(&texts->bytes);
	vector_done(&texts->locations);
	vector_done(&texts->marks);
	buffer_done(&texts->digits);
}

void frame_texts_add_ip(FrameTexts *texts, uint64_t ip, int width)
{
	size_t start = texts->bytes.count;
	buffer_add_hex(&texts->bytes, ip, width, ' ');
	vector_push(&texts->marks, buffer_since(&texts->bytes, start));
}

/* False if the new address takes another number of columns. */
static bool replace_ip(FrameTexts *texts, const LocationText *text, uint64_t ip, int width)
{
	texts->digits.count = 0;
	buffer_add_hex(&texts->digits, ip, width, ' ');
	for (uint32_t i = 0; i < text->mark_count; i++) {
		Slice mark = texts->marks.items[text->first_mark + i];
		if (mark.size != texts->digits.count)
			return false;
		memcpy(texts->bytes.items + mark.offset, texts->digits.items, mark.size);
	}
	return true;
}

void frame_texts_write(FrameTexts *texts, const Profile *profile, const ProfileSample *sample,
                       Buffer *out, const FrameStyle *style, void *data)
{
	while (texts->locations.count < profile->locations.count)
		vector_push(&texts->locations, (LocationText){0});

	uint32_t stack = sample->stack;
	for (uint32_t i = 0; i < sample->depth; i++) {
		uint32_t location = profile->stacks.items[stack].location;
		LocationText *text = &texts->locations.items[location];
		uint64_t ip = sample->ips[i];
		if (style->steps_back)
			ip = looked_up_ip(ip, &profile->locations.items[location]);
		if (!text->text.size || (text->ip != ip && !replace_ip(texts, text, ip, style->ip_width))) {
			size_t start = texts->bytes.count;
			text->first_mark = texts->marks.count;
			style->format(data, location, ip);
			text->text = buffer_since(&texts->bytes, start);
			text->mark_count = texts->marks.count - text->first_mark;
		}
		text->ip = ip;
		buffer_add_slice(out, &texts->bytes, text->text);
		stack = profile->stacks.items[stack].caller;
	}
}
