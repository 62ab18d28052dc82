"""From an instruction and the registers after it to the address that it touched."""

import json
import platform
import subprocess

import pytest
from harness import finish
from profiles import needs, shell

BIAS = 1 << 40
MINUS_2 = -2
AX, DX, CX, BX, SI, DI, BP, SP, R8 = X = [(number + 1) << 20 for number in range(9)]
ARM_SP = 32 << 20

# Each is a function's code up to the interrupt, which comes at the label 9 or else at the end.
X86_64 = {
    "mov 8(%rdi), %rax": (DI + 8, 8, "r"),
    "mov %eax, -4(%rbp,%rcx,4)": (BP + 4 * CX - 4, 4, "w"),
    "mov %rax, (%rax)": (AX, 8, "w"),
    "movzbl (%rsi,%r8), %eax": (SI + R8, 1, "r"),
    "addl $1, 16(%rsp)": (SP + 16, 4, "rw"),
    "add (%rbx), %rax": (BX, 8, "r"),
    "cmpq $0, (%rax)": (AX, 8, "r"),
    "cmp (%rax), %rax": (AX, 8, "r"),
    "testb %al, (%rax)": (AX, 1, "r"),
    "lock incq (%rdi)": (DI, 8, "rwa"),
    "lock xadd %eax, (%rdi)": (DI, 4, "rwa"),
    "lock cmpxchg %rcx, (%rdx)": (DX, 8, "rwa"),
    "xchg %eax, (%rdi)": (DI, 4, "rwa"),
    "sete (%rdi)": (DI, 1, "w"),
    "divq (%rsi)": (SI, 8, "r"),
    "fstpl (%rsi)": (SI, 8, "w"),
    "movsd %xmm0, (%rdi)": (DI, 8, "w"),
    "comisd (%rdi), %xmm0": (DI, 8, "r"),
    "cvttsd2si (%rdi), %rax": (DI, 8, "r"),
    "vmovups %ymm1, 32(%rdi)": (DI + 32, 32, "w"),
    "vfmadd231pd (%rsi,%rax,8), %ymm1, %ymm2": (SI + 8 * AX, 32, "r"),
    "vmovups 128(%rdi), %zmm0": (DI + 128, 64, "r"),
    "mov 0x1234(,%r10,8), %rax": (0x1234 + 8 * MINUS_2, 8, "r"),
    "mov variable(%rip), %eax": ("variable", 4, "r"),
    "1: mov (%rdi), %eax; 9: jne 1b": (DI, 4, "r"),
    "mov (%rdi), %eax; 9: jmp *%rcx": (DI, 4, "r"),
    # The instruction overwrote a register that it had used.
    "mov (%rax), %rax": None,
    "mov (%rdi,%rax), %al": None,
    "lock xadd %edi, (%rdi)": None,
    "lock cmpxchg %rcx, (%rax)": None,
    "mulq (%rdx)": None,
    "mulx (%rsi), %rsi, %rax": None,
    "pcmpistri $0, (%rcx), %xmm0": None,
    "movsq": None,
    # It touches no memory, or none that the registers tell.
    "add %rax, %rdi": None,
    "lea 8(%rdi), %rax": None,
    "nopl 0(%rax)": None,
    "prefetcht0 (%rdi)": None,
    "mov %fs:8, %rax": None,
    "mov (%edi), %eax": None,
    "btsq %rax, (%rdi)": None,
    "vpgatherdd %ymm0, (%rdi,%ymm1,4), %ymm2": None,
    # Another instruction may have run last.
    "call *(%rbx)": None,
    "mov (%rdi), %eax; 9: dec %ecx; jne 9b": None,
    "je 9f; mov (%rdi), %eax": None,
    "mov (%rdi), %eax; 9: rep stosb": None,
    "mov (%rdi), %eax; 9: jmp *%r9": None,
    "mov (%rdi), %eax; 9: jmp *(%rbx,%rax,8)": None,
    "mov (%rdi), %eax; 9: jmp *2f(,%rax,8); .pushsection .rodata; 2: .quad 9b; .popsection": None,
    "je 2f; mov (%rdi), %eax; 9: ret; .cfi_endproc; 2: .cfi_startproc; jmp 9b": None,
    "mov (%rdi), %eax; 9: .byte 6": None,
}

ARM64 = {
    "ldr x0, [x1, 24]": (X[1] + 24, 8, "r"),
    "ldrb w0, [x1, 4095]": (X[1] + 4095, 1, "r"),
    "ldrsw x0, [sp, 8]": (ARM_SP + 8, 4, "r"),
    "ldr xzr, [sp]": (ARM_SP, 8, "r"),
    "stur w1, [x1, -3]": (X[1] - 3, 4, "w"),
    "ldr q1, [x1, 32]": (X[1] + 32, 16, "r"),
    "str q0, [x1]": (X[1], 16, "w"),
    "ldr x0, [x1], 8": (X[1] - 8, 8, "r"),
    "strh w0, [x1, -2]!": (X[1], 2, "w"),
    "ldr x0, [x1, x2, lsl 3]": (X[1] + 8 * X[2], 8, "r"),
    "ldr w0, [x1, w10, sxtw 2]": (X[1] + 4 * MINUS_2, 4, "r"),
    "ldrb w0, [x1, w10, uxtw]": (X[1] + 2**32 + MINUS_2, 1, "r"),
    "ldp x0, x2, [x1, -16]": (X[1] - 16, 16, "r"),
    "stp x29, x30, [sp, -32]!": (ARM_SP, 16, "w"),
    "ldp q0, q1, [x1], 32": (X[1] - 32, 32, "r"),
    "ldpsw x0, x2, [x1, 8]": (X[1] + 8, 8, "r"),
    "ldar w0, [x1]": (X[1], 4, "r"),
    "stlr x0, [x1]": (X[1], 8, "w"),
    "ldapr x0, [x1]": (X[1], 8, "r"),
    "ldaxr x0, [x1]": (X[1], 8, "ra"),
    "stlxr w2, x0, [x1]": (X[1], 8, "wa"),
    "ldxp x0, x2, [x1]": (X[1], 16, "ra"),
    "ldaddal x0, x0, [x1]": (X[1], 8, "rwa"),
    "swp w0, w2, [x1]": (X[1], 4, "rwa"),
    "casal x0, x2, [x1]": (X[1], 8, "rwa"),
    "casp x2, x3, x4, x5, [x1]": (X[1], 16, "rwa"),
    "ld1 {v0.4s, v1.4s}, [x1], 32": (X[1] - 32, 32, "r"),
    "st1 {v0.8b}, [x1]": (X[1], 8, "w"),
    "ldr x0, [x1]; 9: br x2": (X[1], 8, "r"),
    "ldr x1, [x1]": None,
    "ldr w2, [x1, x2]": None,
    "ldp x0, x1, [x1]": None,
    "ldadd x0, x1, [x1]": None,
    "cas x1, x2, [x1]": None,
    "casp x0, x1, x4, x5, [x1]": None,
    "ld1 {v0.4s}, [x1], x2": None,
    "prfm pldl1keep, [x1]": None,
    "add x0, x1, 8": None,
    "ldr x0, [x1]; 9: subs x2, x2, 1; b.ne 9b": None,
    "cbz x0, 9f; ldr x0, [x1]": None,
    "tbnz x0, 40, 9f; ldr x0, [x1]": None,
    "b 9f; ldr x0, [x1]": None,
    "ldr x0, [x1]; 9: br x9": None,
}


@pytest.mark.parametrize(
    "machine, cases, flags",
    [
        pytest.param(machine, cases, flags, marks=needs(f"{machine}-linux-gnu-gcc"), id=machine)
        for machine, cases, flags in [
            ("x86_64", X86_64, ""),
            ("aarch64", ARM64, "-march=armv8.3-a"),
        ]
        if machine in ("aarch64", platform.machine())
    ],
)
def test_each_instruction_gives_its_true_address_or_none(ebs, machine, cases, flags):
    source = [".data; variable: .quad 0; .text; .globl _start; _start:"]
    for index, code in enumerate(cases):
        marked = (code if "9:" in code else f"{code}; 9:").replace("9:", f"9: pc{index}:")
        source.append(f".cfi_startproc; {marked}; ret; .cfi_endproc")
    (ebs.folder / "a.s").write_text("\n".join(source) + "\n")
    link = "-nostdlib -static -no-pie -Wl,--eh-frame-hdr"
    shell(ebs.folder, f"{machine}-linux-gnu-gcc {link} {flags} a.s")
    listing = subprocess.check_output(["nm", ebs.folder / "a.out"], text=True)
    symbols = {name: int(value, 16) for value, _, name in map(str.split, listing.splitlines())}

    pcs = [symbols[f"pc{index}"] for index in range(len(cases))]
    lines = finish(ebs.spawn(ebs.tool("last_access"), "a.out", *pcs)).stdout.splitlines()
    place = {"variable": symbols["variable"] + BIAS}
    assert dict(zip(cases, map(json.loads, lines))) == {
        code: access and [place.get(access[0], access[0]), *access[1:]]
        for code, access in cases.items()
    }
