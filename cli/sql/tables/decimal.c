#include "decimal.h"

#include "cli/text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Each of these is exact in a double. */
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                       1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

/* Arithmetic serves for sizes from 10^-4 up to 10^15. They need from -9 to 12 decimal places. */
enum { LEAST_EXPONENT = -4, END_EXPONENT = 15 };

/* Rounds an f32 to a number of decimal places, as printing and parsing it would. For -9 to 12
 * places, the error of the scaling is too small to change the digits. Scaling back is one operation
 * on two exact numbers, so it gives the double nearest to the decimal. */
static double round_to_places(double value, int places) {
    const double scale = powers_of_ten[abs(places)];
    return places >= 0 ? rint(value * scale) / scale : rint(value / scale) * scale;
}

double sql_decimal_of_f32(float value) {
    if (value == 0 || !isfinite(value)) {
        return value;
    }
    const double size = fabs((double)value) * powers_of_ten[-LEAST_EXPONENT];
    if (size < 1 || size >= powers_of_ten[END_EXPONENT - LEAST_EXPONENT]) {
        /* The text is printed and parsed in the same locale, so a decimal comma does no harm. */
        return strtod(format_f32(value).text, NULL);
    }
    int exponent = LEAST_EXPONENT;
    while (size >= powers_of_ten[exponent + 1 - LEAST_EXPONENT]) {
        exponent++;
    }
    /* A decimal of fewer than FLT_DIG digits is found too, with zeros at its end. */
    for (int digits = FLT_DIG;; digits++) {
        const double decimal = round_to_places(value, digits - 1 - exponent);
        if ((float)decimal == value || digits == FLT_DECIMAL_DIG) {
            return decimal;
        }
    }
}
