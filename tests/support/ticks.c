#include "ticks.h"

#include <stdatomic.h>
#include <string.h>

enum { MAX_ROWS = 32 };

void start_runtime(fixture *test, pawl_runtime_options options) {
    assert_ok(pawl_runtime_destroy(test->runtime));
    assert_ok(pawl_runtime_create(test->db, &options, &test->runtime));
}

pawl_queue *add_queue(const fixture *test, pawl_queue_options options) {
    pawl_queue *queue = NULL;
    assert_ok(pawl_runtime_add_queue(test->runtime, &options, &queue));
    return queue;
}

pawl_runtime_stats runtime_stats_of(const fixture *test) {
    pawl_runtime_stats stats;
    assert_ok(pawl_runtime_get_stats(test->runtime, &stats));
    return stats;
}

pawl_system_profile row_of(const fixture *test, const char *system) {
    pawl_tick_profile tick;
    pawl_system_profile rows[MAX_ROWS];
    assert_ok(pawl_runtime_profile(test->runtime, runtime_stats_of(test).ticks - 1, &tick, rows,
                                   MAX_ROWS));
    for (uint32_t i = 0; i < tick.system_count && i < MAX_ROWS; i++) {
        if (strcmp(rows[i].system, system) == 0) {
            return rows[i];
        }
    }
    fail_msg("the profile has no row for %s", system);
    return (pawl_system_profile){0};
}

void assert_step_fails(const fixture *test, const char *system, const char *cause) {
    const uint64_t ticks = stats_of(test).ticks;
    assert_status(PAWL_SYSTEM_FAILED, pawl_runtime_step(test->runtime, 1));
    assert_error_mentions(system);
    assert_error_mentions(cause);
    assert_int_equal(stats_of(test).ticks, ticks + 1);
    assert_int_equal(stats_of(test).open_transactions, 0);
}

pawl_status do_nothing(pawl_context *context) {
    (void)context;
    return PAWL_OK;
}

pawl_status always_fail(pawl_context *context) {
    (void)context;
    return pawl_fail(PAWL_ABORTED, "out of luck");
}

static struct {
    os_table os;
    _Atomic int64_t now_ns;
    int64_t reading_ns;
} fake;

/* Relaxed, or the clock would order the threads and hide their races from the sanitizer. */
int64_t pass_time(int64_t duration_ns) {
    return atomic_fetch_add_explicit(&fake.now_ns, duration_ns, memory_order_relaxed) + duration_ns;
}

static int64_t read_fake_clock(const os_table *os) {
    (void)os;
    return pass_time(fake.reading_ns);
}

static void sleep_on_fake_clock(const os_table *os, int64_t until_ns) {
    const int64_t now_ns = read_fake_clock(os);
    pass_time(until_ns > now_ns ? until_ns - now_ns : 0);
}

void open_on_fake_clock(fixture *test, int64_t reading_ns) {
    fake.os = os_linux;
    fake.os.monotonic_ns = read_fake_clock;
    fake.os.sleep_until = sleep_on_fake_clock;
    fake.now_ns = 0;
    fake.reading_ns = reading_ns;
    test->os = &fake.os;
    open_db(test);
}

void open_for_slicing(fixture *test) {
    open_on_fake_clock(test, OS_MILLISECOND_NS / 10);
}
