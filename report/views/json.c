/* One JSON object per sample and line. */
#include "report/views/view.h"

static void add_known_number(Buffer *buffer, const char *key, bool known, uint64_t value)
{
	buffer_add(buffer, key);
	if (known)
		buffer_add_unsigned(buffer, value, 0, ' ');
	else
		buffer_add(buffer, "null");
}

static void format_location(void *data, uint32_t index, uint64_t ip)
{
	View *view = data;
	Buffer *text = &view->frame_texts.bytes;
	uint32_t count;
	const Frame *frames = profile_frames(view->profile, index, &count);
	const Location *location = &view->profile->locations.items[index];
	const Module *module = &view->profile->modules.items[location->module];
	bool mapped = strcmp(module->path, "[unknown]") != 0;
	BuildIdHex id = build_id_hex(&module->id);

	for (const Frame *frame = frames; frame < frames + count; frame++) {
		const Function *function = view_function(view, frame->function);
		buffer_add(text, "{\"ip\":\"0x");
		frame_texts_add_ip(&view->frame_texts, ip, 0);
		buffer_add(text, "\",\"object\":");
		buffer_add_json(text, mapped ? module->path : NULL);
		buffer_add(text, ",\"build_id\":");
		buffer_add_json(text, module->id.size ? id.text : NULL);
		buffer_add(text, mapped ? ",\"address\":\"0x" : ",\"address\":null");
		if (mapped) {
			buffer_add_hex(text, location->address, 0, ' ');
			buffer_add_char(text, '"');
		}
		buffer_add(text, ",\"function\":");
		buffer_add_json(text, function->name);
		buffer_add(text, ",\"file\":");
		buffer_add_json(text, frame->file);
		add_known_number(text, ",\"line\":", frame->line, frame->line);
		buffer_add(text, function->inlined ? ",\"inlined\":true}," : ",\"inlined\":false},");
	}
}

static void add_sample(View *view, const ProfileSample *sample)
{
	static const FrameStyle style = {.format = format_location};
	Buffer *out = &view->output->buffer;
	const Thread *thread = &view->profile->threads.items[sample->thread];
	const Event *event = view_event(view, sample->event);
	buffer_add(out, "{\"event\":");
	buffer_add_json(out, event->name);
	buffer_add(out, ",\"comm\":");
	buffer_add_json(out, thread->comm);
	add_known_number(out, ",\"pid\":", thread->pid >= 0, thread->pid);
	add_known_number(out, ",\"tid\":", thread->tid >= 0, thread->tid);
	add_known_number(out, ",\"time\":", event->has_time, sample->time);
	add_known_number(out, ",\"period\":", true, sample->period);
	buffer_add(out, sample->truncated ? ",\"truncated\":true" : ",\"truncated\":false");
	buffer_add(out, ",\"frames\":[");
	frame_texts_write(&view->frame_texts, view->profile, sample, out, &style, view);
	out->count--; /* the last frame's comma */
	buffer_add(out, "]}\n");
}

const Format FORMAT_JSON = {"json", .needs_lines = true, .add_sample = add_sample};
