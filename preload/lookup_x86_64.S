// dlsym and dlvsym find their caller's scope from their return address. So ours ask lookup.c where
// to go, and then jump there with the stack as they found it.

    .macro STAND_IN name, chooser
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    endbr64
    push %rdx
    .cfi_adjust_cfa_offset 8
    push %rsi
    .cfi_adjust_cfa_offset 8
    push %rdi
    .cfi_adjust_cfa_offset 8
    mov %rsp, %rdi // struct lookup: the three arguments and the return address
    call \chooser
    pop %rdi
    .cfi_adjust_cfa_offset -8
    pop %rsi
    .cfi_adjust_cfa_offset -8
    pop %rdx
    .cfi_adjust_cfa_offset -8
    jmp *%rax
    .cfi_endproc
    .size \name, . - \name
    .endm

    .text
    STAND_IN dlsym, lookup_choose_dlsym
    STAND_IN dlvsym, lookup_choose_dlvsym

    .section .note.GNU-stack, "", @progbits
