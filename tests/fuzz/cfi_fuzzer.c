/* The input picks a function's call-frame instructions and expressions, and is its stack too. */
#include "base/cursor.h"
#include "symbols/cfi.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/unit/frame_file.h"

#include <dwarf.h>

/* Instructions are kept well formed, as libdw decodes them and it is their rules that we evaluate.
 */
static GByteArray *make_instructions(Cursor input)
{
	static const struct {
		uint8_t code, operands;
		bool has_expression; /* its length is the last operand */
	} forms[] = {
	    {DW_CFA_advance_loc1, 1, false},      {DW_CFA_def_cfa, 2, false},
	    {DW_CFA_def_cfa_offset_sf, 1, false}, {DW_CFA_offset_extended_sf, 2, false},
	    {DW_CFA_val_offset_sf, 2, false},     {DW_CFA_register, 2, false},
	    {DW_CFA_undefined, 1, false},         {DW_CFA_same_value, 1, false},
	    {DW_CFA_def_cfa_expression, 1, true}, {DW_CFA_expression, 2, true},
	    {DW_CFA_val_expression, 2, true},
	};
	GByteArray *out = g_byte_array_new();
	while (cursor_left(&input) > 0) {
		size_t form = cursor_u8(&input) % G_N_ELEMENTS(forms);
		uint8_t bytes[3 + 128] = {forms[form].code};
		size_t size = 1;
		while (size <= forms[form].operands)
			bytes[size++] = cursor_u8(&input) & 0x7f;
		for (size_t left = forms[form].has_expression ? bytes[size - 1] : 0; left > 0; left--)
			bytes[size++] = cursor_u8(&input);
		g_byte_array_append(out, bytes, size);
	}
	return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size == 0)
		return 0;
	bool aarch64 = data[0] & 1;
	g_autoptr(GByteArray) instructions = make_instructions(cursor_over(data + 1, size - 1));
	g_autoptr(ElfFile) file =
	    frame_file_new(aarch64, data[0] & 2, instructions->data, instructions->len);
	Cfi *cfi = cfi_new(file, NULL, NULL);
	UnwindState state = {.architecture = aarch64 ? &aarch64_architecture : &x86_64_architecture,
	                     .known = data[0] & 4 ? UINT32_MAX : 0xc00000c0,
	                     .stack = data,
	                     .stack_size = size};
	for (uint64_t offset = 0; offset <= FUNCTION_SIZE; offset += 16) {
		unwind_step(&state, cfi_rule(cfi, FUNCTION_START + offset));
		unwind_step(&state, NULL);
	}
	cfi_free(cfi);
	return 0;
}
