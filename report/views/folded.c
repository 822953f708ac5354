/* One line per distinct stack, for flame-graph tools: "comm;outermost;...;innermost WEIGHT". */
#include "report/views/call_tree.h"
#include "report/views/view.h"

typedef struct {
	View *view;
	Buffer bytes;
	VECTOR(Slice) comms, names; /* by label; each ends in the separator */
	FlatTable comm_labels, name_labels;
} Folder;

/* The label of the node that ends a stack. */
#define SAMPLED (PROFILE_NONE - 1)

static Slice end_field(Buffer *bytes, size_t start)
{
	buffer_replace(bytes, start, ';', ':');
	buffer_add_char(bytes, ';');
	return buffer_since(bytes, start);
}

static uint32_t label_comm(void *data, uint32_t source)
{
	Folder *folder = data;
	const char *comm = view_thread(folder->view, source)->comm;
	uint32_t label = dense_id(&folder->comm_labels, (uintptr_t)comm);
	if (label == folder->comms.count) {
		size_t start = folder->bytes.count;
		buffer_add_printable(&folder->bytes, comm);
		vector_push(&folder->comms, end_field(&folder->bytes, start));
	}
	return label;
}

static uint32_t label_frame(void *data, G_GNUC_UNUSED uint32_t location, const Frame *frame)
{
	Folder *folder = data;
	const char *name = view_function(folder->view, frame->function)->name;
	/* Frames without a name are known by their object, as "[libc.so.6]". */
	const char *text = name ? name : view_module(folder->view, frame->function)->name;
	uint32_t label = dense_id(&folder->name_labels, (uintptr_t)text);
	if (label == folder->names.count) {
		size_t start = folder->bytes.count;
		bool bracketed = !name && text[0] != '[';
		buffer_fill(&folder->bytes, '[', bracketed);
		buffer_add_printable(&folder->bytes, text);
		buffer_fill(&folder->bytes, ']', bracketed);
		vector_push(&folder->names, end_field(&folder->bytes, start));
	}
	return label;
}

static uint32_t label_sampled(G_GNUC_UNUSED void *data, G_GNUC_UNUSED uint32_t location)
{
	return SAMPLED;
}

static void write_stacks(const Folder *folder, const CallTree *tree, Output *output)
{
	g_auto(Buffer) path = {0};
	for (Walk walk = {0}; call_tree_walk(tree, 0, &walk) && output_commit(output);) {
		const CallNode *node = &tree->nodes.items[walk.node];
		if (node->label != SAMPLED) {
			Slice field =
			    node->parent ? folder->names.items[node->label] : folder->comms.items[node->label];
			if (walk.leaving)
				path.count -= field.size;
			else
				buffer_add_slice(&path, &folder->bytes, field);
		} else if (walk.leaving) {
			buffer_add_slice(&output->buffer, &path, (Slice){0, path.count - 1});
			buffer_add_char(&output->buffer, ' ');
			buffer_add_unsigned(&output->buffer, node->total.period, 0, ' ');
			buffer_add_char(&output->buffer, '\n');
		}
	}
}

static bool write_folded(View *view, G_GNUC_UNUSED GError **error)
{
	view_keep_one_event(view);
	Folder folder = {.view = view};
	g_auto(CallTree) tree;
	call_tree_build(&tree, view->profile, &view->shown,
	                &(Labeller){label_comm, label_frame, label_sampled, &folder});
	write_stacks(&folder, &tree, view->output);

	buffer_done(&folder.bytes);
	vector_done(&folder.comms);
	vector_done(&folder.names);
	flat_table_done(&folder.comm_labels);
	flat_table_done(&folder.name_labels);
	return true;
}

const Format FORMAT_FOLDED = {"folded", .write = write_folded};
