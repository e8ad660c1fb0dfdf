/* Hints to the compiler. */
#ifndef PAWL_OS_BASE_COMPILER_H
#define PAWL_OS_BASE_COMPILER_H

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Compiles a function together with all that it calls, except what is OUT_OF_LINE. */
#define HOT_PATH __attribute__((flatten))
/* Keeps a function that is seldom called out of the hot paths. */
#define OUT_OF_LINE __attribute__((noinline))
/* Compiles a function anew for each caller, whose constant arguments then decide its loops. */
#define SPECIALISED static inline __attribute__((always_inline))

enum { CACHE_LINE_BYTES = 64 };

#endif
