/* A result on standard output. */
#ifndef PAWL_BENCH_REPORT_H
#define PAWL_BENCH_REPORT_H

#include "harness.h"

void report_json(const bench_workload *workload, const bench_result *result);

void report_table_heading(void);
void report_table(const bench_workload *workload, const bench_result *result);

#endif
