/* Chooses at run time which vector instructions to use. Every level gives the same results. */
#ifndef PAWL_OS_BASE_VECTOR_H
#define PAWL_OS_BASE_VECTOR_H

#include "os/base/compiler.h"

#include <stdatomic.h>

typedef enum vector_level {
    VECTOR_UNKNOWN,
    VECTOR_PORTABLE,
    VECTOR_AVX2,
    VECTOR_AVX512
} vector_level;

extern _Atomic vector_level vector_level_in_use;

/* Uses the best level that the processor has, up to `most`, and returns it. Tests lower it. */
vector_level vector_choose(vector_level most);

static inline vector_level vector_level_now(void) {
    const vector_level level = atomic_load_explicit(&vector_level_in_use, memory_order_relaxed);
    return LIKELY(level != VECTOR_UNKNOWN) ? level : vector_choose(VECTOR_AVX512);
}

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define WITH_AVX512 \
    __attribute__((target("avx2,bmi,bmi2,popcnt,avx512f,avx512dq,avx512bw,avx512vl")))
#else
#define WITH_AVX2
#define WITH_AVX512
#endif

/* Defines the function `name`, which calls `body`. That is SPECIALISED, and is compiled once for
 * each level, so the compiler vectorises its loops. It returns a value. */
#define VECTORISED(Result, name, body, parameters, arguments)                            \
    WITH_AVX512 static Result name##_avx512 parameters {                                 \
        return body arguments;                                                           \
    }                                                                                    \
    WITH_AVX2 static Result name##_avx2 parameters {                                     \
        return body arguments;                                                           \
    }                                                                                    \
    OUT_OF_LINE static Result name##_portable parameters {                               \
        return body arguments;                                                           \
    }                                                                                    \
    static inline Result name parameters {                                               \
        const vector_level level = vector_level_now();                                   \
        if (level == VECTOR_AVX512) {                                                    \
            return name##_avx512 arguments;                                              \
        }                                                                                \
        return level == VECTOR_AVX2 ? name##_avx2 arguments : name##_portable arguments; \
    }

#endif
