/* Takes a kernel helper out of BPF programs before they are loaded. */
#pragma once

#include <bpf/libbpf.h>
#include <errno.h>

/* Each call of the helper becomes an instruction that only sets its result. */
static inline void without_helper(struct bpf_object *object, enum bpf_func_id helper, int err)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object)
	{
		struct bpf_insn *code = (struct bpf_insn *)bpf_program__insns(program);

		for (size_t i = 0; i < bpf_program__insn_cnt(program); i++) {
			if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
			    code[i].imm == (int)helper)
				code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV,
							     .imm = err };
		}
	}
}
