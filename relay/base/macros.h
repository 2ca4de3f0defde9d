#pragma once

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* Defines a string with the contents of a file. The Makefile must name the file as a prerequisite. */
#define EMBED(name, path)                                                                                      \
    __asm__(".pushsection .rodata\n.global " #name "\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char name[] // NOLINT(bugprone-macro-parentheses,readability-redundant-declaration)
