#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LABEL_WIDTH = 36 };

static size_t target_count(const bench_workload *workload) {
    size_t count = 0;
    while (count < MAX_CONTENDERS && workload->targets[count].baseline != NULL) {
        count++;
    }
    return count;
}

/* Returns the fastest of the contenders that have the target's name. */
static size_t fastest(const bench_workload *workload, const bench_result *result,
                      const bench_target *target) {
    size_t best = 0;
    for (size_t i = 1; i < result->contender_count; i++) {
        if (strcmp(workload->contenders[i].name, target->baseline) == 0 &&
            (best == 0 || result->median_ns[i] < result->median_ns[best])) {
            best = i;
        }
    }
    if (best == 0) {
        fail("%s has no baseline named %s", workload->name, target->baseline);
    }
    return best;
}

/* How many decimals give at least three significant digits without an exponent. */
static int decimals_for(double figure) {
    int decimals = 0;
    while (figure < 100 && decimals < 6) {
        figure *= 10;
        decimals++;
    }
    return decimals;
}

void report_json(const bench_workload *workload, const bench_result *result) {
    const double pawl = result->median_ns[0];
    printf("{\"name\":\"%s\",\"unit\":\"%s\",\"pawl\":%.*f,\"baselines\":{", workload->name,
           workload->counts_bytes ? "bytes" : "ns", decimals_for(pawl), pawl);
    for (size_t i = 0; i < target_count(workload); i++) {
        const bench_target *target = &workload->targets[i];
        const double figure = result->median_ns[fastest(workload, result, target)];
        printf("%s\"%s\":%.*f", i > 0 ? "," : "", target->baseline, decimals_for(figure), figure);
    }
    puts("}}");
}

static void print_figure(const bench_contender *contender, double figure, bool is_bytes) {
    static const char *const units[] = {"ns", "µs", "ms"};
    size_t unit = 0;
    for (; !is_bytes && figure >= 1000 && unit + 1 < PAWL_COUNT(units); unit++) {
        figure /= 1000;
    }
    int width = printf("  %s", contender->name);
    if (contender->variant != NULL) {
        width += printf(", %s", contender->variant);
    }
    printf("%*s%7.*f %s", LABEL_WIDTH - width, "", decimals_for(figure), figure,
           is_bytes ? "B " : units[unit]);
}

static void print_ratio(const bench_workload *workload, const bench_result *result, size_t index) {
    const double ratio = result->median_ns[index] / result->median_ns[0];
    printf("%17.*f", decimals_for(ratio), ratio);
    for (size_t i = 0; i < target_count(workload); i++) {
        const bench_target *target = &workload->targets[i];
        if (fastest(workload, result, target) == index) {
            printf("%8g  %s", target->ratio, ratio >= target->ratio ? "met" : "MISSED");
        }
    }
}

void report_table_heading(void) {
    printf("%*s    median  baseline ÷ Pawl  target\n", LABEL_WIDTH, "");
}

void report_table(const bench_workload *workload, const bench_result *result) {
    printf("%s, per %s\n", workload->name, workload->operation);
    for (size_t i = 0; i < result->contender_count; i++) {
        print_figure(&workload->contenders[i], result->median_ns[i], workload->counts_bytes);
        if (i > 0) {
            print_ratio(workload, result, i);
        }
        putchar('\n');
    }
    if (result->checkpoints > 0 || result->overhang_ns >= MILLISECOND_NS) {
        printf("  checkpoints in Pawl's rounds: %" PRIu64 "; background work after each: %" PRId64
               " ms\n",
               result->checkpoints, result->overhang_ns / MILLISECOND_NS);
    }
}
