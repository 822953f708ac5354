#include "symbols/disassembly.h"

#include <capstone.h>
#include <dlfcn.h>
#include <elf.h>

#define CAPSTONE_LIBRARY "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)
#define LOAD(capstone, library, name) ((capstone)->name = dlsym(library, #name))

enum {
	MNEMONIC_WIDTH = 7
};

typedef struct {
	__typeof__(cs_open) *cs_open;
	__typeof__(cs_close) *cs_close;
	__typeof__(cs_option) *cs_option;
	__typeof__(cs_malloc) *cs_malloc;
	__typeof__(cs_free) *cs_free;
	__typeof__(cs_disasm_iter) *cs_disasm_iter;
} Capstone;

typedef struct {
	uint16_t machine;
	cs_arch architecture;
	cs_mode mode;
	size_t unit;             /* of the bytes skipped where Capstone knows no instruction */
	const char *branches[6]; /* how the mnemonics that have a target begin */
} Processor;

static const Processor PROCESSORS[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, 1, {"j", "call", "loop"}},
    {EM_386, CS_ARCH_X86, CS_MODE_32, 1, {"j", "call", "loop"}},
    {EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, 4, {"b ", "b.", "bl ", "cb", "tb"}},
};

/* The library stays loaded. */
static bool capstone_load(Capstone *capstone, GError **error)
{
	void *library = dlopen(CAPSTONE_LIBRARY, RTLD_LAZY);
	if (library && LOAD(capstone, library, cs_open) && LOAD(capstone, library, cs_close) &&
	    LOAD(capstone, library, cs_option) && LOAD(capstone, library, cs_malloc) &&
	    LOAD(capstone, library, cs_free) && LOAD(capstone, library, cs_disasm_iter))
		return true;
	return fail(error, DBG_ERROR_FAILED, "disassembly needs the Capstone library: %s", dlerror());
}

static uint64_t branch_target(const Processor *processor, const char *text)
{
	const char *operand = strrchr(text, ' ');
	for (const char *const *start = processor->branches; operand && *start; start++) {
		if (g_str_has_prefix(text, *start))
			return g_ascii_strtoull(operand + strspn(operand, " #"), NULL, 0);
	}
	return 0;
}

static void add_instruction(Disassembly *disassembly, const Processor *processor, uint64_t address,
                            const char *mnemonic, const char *operands)
{
	GString *texts = disassembly->texts;
	size_t start = texts->len;
	g_string_append(texts, mnemonic);
	if (*operands) {
		do
			g_string_append_c(texts, ' ');
		while (texts->len - start < MNEMONIC_WIDTH);
		g_string_append(texts, operands);
	}
	vector_push(&disassembly->instructions,
	            (Instruction){address, branch_target(processor, texts->str + start), start});
	g_string_append_c(texts, '\0');
}

static bool decode(Disassembly *disassembly, const Processor *processor, const uint8_t *code,
                   uint64_t address, size_t size, GError **error)
{
	Capstone capstone;
	csh handle;
	if (!capstone_load(&capstone, error))
		return false;
	if (capstone.cs_open(processor->architecture, processor->mode, &handle) != CS_ERR_OK)
		return fail(error, DBG_ERROR_FAILED, "this build of Capstone lacks the code's processor");
	if (processor->architecture == CS_ARCH_X86)
		capstone.cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);

	disassembly->texts = g_string_new(NULL);
	cs_insn *decoded = capstone.cs_malloc(handle);
	while (size) {
		uint64_t start = address;
		if (capstone.cs_disasm_iter(handle, &code, &size, &address, decoded)) {
			add_instruction(disassembly, processor, start, decoded->mnemonic, decoded->op_str);
			continue;
		}
		add_instruction(disassembly, processor, start, "(unknown)", "");
		size_t skipped = MIN(size, processor->unit);
		code += skipped;
		address += skipped;
		size -= skipped;
	}
	capstone.cs_free(decoded, 1);
	capstone.cs_close(&handle);
	return true;
}

bool disassemble(Disassembly *disassembly, Object *object, uint64_t address, uint64_t size,
                 GError **error)
{
	uint16_t machine;
	const uint8_t *code = object ? object_code(object, address, size, &machine) : NULL;
	if (!code)
		return fail(error, DBG_ERROR_ABSENT,
		            "its executable is not on this machine: try --fetch, --symfs or --vmlinux");
	for (size_t i = 0; i < G_N_ELEMENTS(PROCESSORS); i++) {
		if (PROCESSORS[i].machine == machine)
			return decode(disassembly, &PROCESSORS[i], code, address, size, error);
	}
	return fail(error, DBG_ERROR_FAILED, "only x86 and aarch64 code can be disassembled");
}

void disassembly_done(Disassembly *disassembly)
{
	vector_done(&disassembly->instructions);
	if (disassembly->texts)
		g_string_free(g_steal_pointer(&disassembly->texts), TRUE);
}
