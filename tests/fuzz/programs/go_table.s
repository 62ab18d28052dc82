/* What a Go linker would leave in a stripped program, cut down to one function with one inlined
 * call, since a real one is a megabyte. It is in the layout of Go 1.20. */
        .section .go.buildinfo, "a"
        .byte 0
        .text
        .globl _start
_start: .fill 64, 1, 0x90
end:
        .section .gopclntab, "a"
header: .long 0xfffffff1
        .byte 0, 0, 1, 8
        .fill 8, 8, 0
names:  .asciz "main.outer"
inner:  .asciz "main.inner"
units:  .long 0
files:  .asciz "/main.go"
values: .byte 0
zero:   .byte 2, 64, 0
lines:  .byte 8, 16, 4, 48, 0
inlined: .byte 0, 16, 2, 48, 0
        .balign 4
index:  .long 0, record - index, end - _start, 0
record: .long 0, 0, 0, 0, zero - values, zero - values, lines - values, 3, 0, 1, 4 << 24
        .long 0, 0, inlined - values
        .long -1, -1, -1, 0
calls:  .long 0, inner - names, 4, 1
        .section .noptrdata, "aw"
        .quad header, names, units - names, units - names, units, 1, 1
        .quad files, values - files, values - files, values, 16, 16, index, 99, 99, index, 2, 2
        .quad 0, _start, end, _start
        .fill 17, 8, 0
        .quad calls
