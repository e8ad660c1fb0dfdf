/* Every workload. A new one is declared here and listed in main.c. */
#ifndef PAWL_BENCH_WORKLOADS_H
#define PAWL_BENCH_WORKLOADS_H

#include "harness.h"

extern const bench_workload tick_workload;
extern const bench_workload tick_versioned_workload;
extern const bench_workload tick_durable_workload;
extern const bench_workload disk_workload;
extern const bench_workload disk_steering_workload;
extern const bench_workload disk_sparse_workload;
extern const bench_workload trade_workload;
extern const bench_workload trade_synced_workload;
extern const bench_workload trade_pipelined_workload;
extern const bench_workload read_workload;
extern const bench_workload spawn_workload;
extern const bench_workload scan_versioned_workload;
extern const bench_workload index_lookup_workload;
extern const bench_workload index_range_workload;
extern const bench_workload timers_workload;
extern const bench_workload systems_workload;
extern const bench_workload parallel_workload;
extern const bench_workload commands_workload;
extern const bench_workload tick_churn_workload;
extern const bench_workload tick_tail_workload;
extern const bench_workload reopen_workload;
extern const bench_workload memory_workload;
extern const bench_workload cold_workload;
extern const bench_workload tier_workload;
extern const bench_workload radius_workload;
extern const bench_workload frames_workload;
extern const bench_workload tick_gaps_workload;
extern const bench_workload tick_kinds_workload;
extern const bench_workload tick_grid_workload;
extern const bench_workload tick_indexed_workload;
extern const bench_workload get_workload;
extern const bench_workload get_large_workload;
extern const bench_workload set_workload;
extern const bench_workload churn_workload;
extern const bench_workload systems_small_workload;
extern const bench_workload trade_threads_workload;
extern const bench_workload transfers_workload;
extern const bench_workload top_workload;
extern const bench_workload attach_workload;
extern const bench_workload scan_attached_workload;
extern const bench_workload mail_workload;
extern const bench_workload mail_memory_workload;
extern const bench_workload leaderboard_workload;
extern const bench_workload large_workload;

#endif
