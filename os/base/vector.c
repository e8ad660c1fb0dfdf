#include "os/base/vector.h"

#include <stdint.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

_Atomic vector_level vector_level_in_use;

#ifdef __x86_64__
/* The processor must have the instructions, and the kernel must save their registers. */
static vector_level best_level(void) {
    enum { SAVES_256_BITS = 0x06, SAVES_512_BITS = 0xe6 };
    const uint32_t basic = bit_OSXSAVE | bit_AVX | bit_POPCNT;
    const uint32_t avx2 = bit_AVX2 | bit_BMI | bit_BMI2;
    const uint32_t avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | (uint32_t)bit_AVX512VL;
    uint32_t a = 0;
    uint32_t b = 0;
    uint32_t c = 0;
    uint32_t d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & avx2) != avx2) {
        return VECTOR_PORTABLE;
    }
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & SAVES_512_BITS) == SAVES_512_BITS && (b & avx512) == avx512) {
        return VECTOR_AVX512;
    }
    return (a & SAVES_256_BITS) == SAVES_256_BITS ? VECTOR_AVX2 : VECTOR_PORTABLE;
}
#else
static vector_level best_level(void) {
    return VECTOR_PORTABLE;
}
#endif

OUT_OF_LINE vector_level vector_choose(vector_level most) {
    const vector_level best = best_level();
    const vector_level chosen = best < most ? best : most;
    atomic_store_explicit(&vector_level_in_use, chosen, memory_order_relaxed);
    return chosen;
}
