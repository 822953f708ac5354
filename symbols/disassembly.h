/* An object's instructions, as text in the syntax that perf annotate shows.
 *
 * Capstone is loaded on first use. Linked in the usual way, its tables would have to be relocated
 * at the start of every report. */
#pragma once

#include "symbols/object.h"

typedef struct {
	uint64_t address;
	uint64_t target; /* of a direct call or jump; else 0 */
	size_t text;     /* an offset into `texts` */
} Instruction;

typedef struct {
	VECTOR(Instruction) instructions; /* they cover every byte, in order */
	GString *texts;
} Disassembly;

/* `disassembly` starts zeroed. */
bool disassemble(Disassembly *disassembly, Object *object, uint64_t address, uint64_t size,
                 GError **error);
void disassembly_done(Disassembly *disassembly);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Disassembly, disassembly_done)

static inline const char *instruction_text(const Disassembly *disassembly, size_t index)
{
	return disassembly->texts->str + disassembly->instructions.items[index].text;
}
