/* Every sample in the layout of `perf script`, which other tools parse. */
#include "report/views/header.h"

enum {
	IP_WIDTH = 16,
	COMM_WIDTH = 16,
	ID_WIDTH = 7,
};

static void add_place(const View *view, Buffer *text, const Location *location,
                      const Function *function)
{
	unsigned fields = view->options->fields;
	if (fields & FIELD_SYM) {
		buffer_add_char(text, ' ');
		buffer_add_printable(text, function->name ? function->name : "[unknown]");
		if (function->name && fields & FIELD_SYMOFF) {
			buffer_add(text, "+0x");
			buffer_add_hex(text, location->address - function->start, 0, ' ');
		}
	}
	if (fields & FIELD_DSO && !function->inlined) {
		buffer_add(text, " (");
		buffer_add_printable(text, view->profile->modules.items[location->module].path);
		buffer_add_char(text, ')');
	}
}

static void add_srcline(const View *view, Buffer *text, const Location *location,
                        const Frame *frame)
{
	if (!(view->options->fields & FIELD_SRCLINE))
		return;
	buffer_add(text, "\n  ");
	if (frame->file) {
		view_add_srcline(view, text, frame->file, frame->line);
	} else {
		buffer_add_printable(text, view->profile->modules.items[location->module].name);
		buffer_add_char(text, '[');
		buffer_add_hex(text, location->address, 0, ' ');
		buffer_add_char(text, ']');
	}
}

static void format_location(void *data, uint32_t index, uint64_t ip)
{
	View *view = data;
	Buffer *text = &view->frame_texts.bytes;
	uint32_t count;
	const Frame *frames = profile_frames(view->profile, index, &count);
	const Location *location = &view->profile->locations.items[index];
	for (const Frame *frame = frames; frame < frames + count; frame++) {
		const Function *function = view_function(view, frame->function);
		buffer_add_char(text, '\t');
		frame_texts_add_ip(&view->frame_texts, ip, IP_WIDTH);
		add_place(view, text, location, function);
		add_srcline(view, text, location, frame);
		buffer_add(text, function->inlined ? " (inlined)\n" : "\n");
	}
}

/* Without a call chain, the sample's one line names the symbol and no inlined function. */
static void add_sampled_address(View *view, Buffer *out, const ProfileSample *sample)
{
	uint32_t index = view->profile->stacks.items[sample->stack].location, count;
	const Frame *frames = profile_frames(view->profile, index, &count);
	const Location *location = &view->profile->locations.items[index];
	buffer_add_char(out, ' ');
	buffer_add_hex(out, sample->ips[0], IP_WIDTH, ' ');
	add_place(view, out, location, view_function(view, frames[count - 1].function));
	add_srcline(view, out, location, &frames[0]);
}

static void add_thread(Buffer *out, unsigned fields, const Thread *thread, bool aligned)
{
	if (fields & FIELD_COMM) {
		buffer_fill(out, ' ', aligned ? COMM_WIDTH - (ptrdiff_t)strlen(thread->comm) : 0);
		/* Readers take a line that starts with '#' for a comment. */
		bool escaped = thread->comm[0] == '#';
		buffer_add(out, escaped ? "\\x23" : "");
		buffer_add_printable(out, thread->comm + escaped);
		buffer_add_char(out, ' ');
	}
	if (!(fields & (FIELD_PID | FIELD_TID)))
		return;
	buffer_add_signed(out, fields & FIELD_PID ? thread->pid : thread->tid, ID_WIDTH);
	if (fields & FIELD_PID && fields & FIELD_TID) {
		buffer_add_char(out, '/');
		size_t start = out->count;
		buffer_add_signed(out, thread->tid, 0);
		buffer_fill(out, ' ', ID_WIDTH - (ptrdiff_t)(out->count - start));
	}
	buffer_add_char(out, ' ');
}

static void add_time(Buffer *out, uint64_t time, bool nanoseconds)
{
	const uint64_t second = 1000000000;
	buffer_add_unsigned(out, time / second, 5, ' ');
	buffer_add_char(out, '.');
	buffer_add_unsigned(out, time % second / (nanoseconds ? 1 : 1000), nanoseconds ? 9 : 6, '0');
	buffer_add(out, ": ");
}

static void add_heading(View *view, Buffer *out, const ProfileSample *sample, bool aligned)
{
	unsigned fields = view->options->fields;
	const Event *event = view_event(view, sample->event);
	add_thread(out, fields, &view->profile->threads.items[sample->thread], aligned);
	if (fields & FIELD_CPU && event->has_cpu) {
		buffer_add_char(out, '[');
		buffer_add_unsigned(out, (uint32_t)sample->cpu, 3, '0');
		buffer_add(out, "] ");
	}
	if (fields & FIELD_TIME && event->has_time)
		add_time(out, sample->time, view->options->nanoseconds);
	if (fields & FIELD_PERIOD && !(event->is_tracepoint && fields == FIELDS_DEFAULT)) {
		buffer_add_unsigned(out, sample->period, 10, ' ');
		buffer_add_char(out, ' ');
	}
	if (fields & FIELD_EVENT) {
		buffer_fill(out, ' ', (ptrdiff_t)view->event_width - (ptrdiff_t)strlen(event->name));
		buffer_add_printable(out, event->name);
		buffer_add(out, ": ");
	}
}

static void begin(View *view)
{
	view->event_width = 1;
	for (size_t i = 0; i < recording_event_count(view->profile->recording); i++) {
		if (!view_event(view, i)->is_dummy)
			view->event_width = MAX(view->event_width, strlen(view_event(view, i)->name));
	}
	if (view->options->header)
		header_write(view->profile->recording, &view->output->buffer);
}

static void add_sample(View *view, const ProfileSample *sample)
{
	static const FrameStyle style = {format_location, IP_WIDTH, .steps_back = true};
	if (!view->event_width)
		begin(view);
	Buffer *out = &view->output->buffer;
	bool has_chain = view_event(view, sample->event)->has_chains;
	add_heading(view, out, sample, !has_chain);
	if (view->options->fields & FIELD_IP && has_chain) {
		buffer_add_char(out, '\n');
		frame_texts_write(&view->frame_texts, view->profile, sample, out, &style, view);
	} else if (view->options->fields & FIELD_IP) {
		add_sampled_address(view, out, sample);
	}
	buffer_add_char(out, '\n');
}

const Format FORMAT_SCRIPT = {"script", .add_sample = add_sample};
