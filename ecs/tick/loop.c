/* Steps at a rate, and eases the load when ticks take longer than their period. */
#include "ecs/tick/runtime.h"

#include <math.h>

enum { EASING_PATIENCE = 4, STOP_CHECK_MS = 50 };

/* The load level drops once ticks take less than this share of the period. It is below half,
 * because dropping a level can double the work. */
static const double easy_share = 0.45;

typedef struct pacing {
    pawl_loop loop;
    double period_ns;
    /* Tick N after the origin is due N periods later, so rounding errors never add up. */
    int64_t origin_ns;
    uint64_t count;
    double average_ns;
    uint32_t ticks_over;
    uint32_t ticks_under;
    uint32_t ticks_held_up; /* in a row, that only the disk has made longer than the period */
} pacing;

static double current_period_ns(const pawl_runtime *runtime, const pacing *pace) {
    return runtime->runner.stats.load == PAWL_LOAD_SLOWED ? 2 * pace->period_ns : pace->period_ns;
}

static int64_t due_ns(const pawl_runtime *runtime, const pacing *pace) {
    return pace->origin_ns + llround((double)pace->count * current_period_ns(runtime, pace));
}

static void set_load(pawl_runtime *runtime, pacing *pace, pawl_load load) {
    system_runner *runner = &runtime->runner;
    pace->origin_ns = due_ns(runtime, pace);
    pace->count = pace->ticks_over = pace->ticks_under = 0;
    runner->stats.load = load;
    profile_publish_stats(&runtime->profile, runner);
    if (runner->options.on_load != NULL) {
        runner->options.on_load(runner->options.user, load);
    }
}

/* Adds a tick to the average duration, and changes the load level if that has stayed
 * high or low. */
static void adjust_load(pawl_runtime *runtime, pacing *pace, int64_t took_ns) {
    const pawl_load load = runtime->runner.stats.load;
    /* One stall, however long, must not pass for lasting overload. */
    pace->average_ns += (fmin((double)took_ns, 4 * pace->period_ns) - pace->average_ns) / 4;
    pace->ticks_over = pace->average_ns > pace->period_ns ? pace->ticks_over + 1 : 0;
    /* Slowing down makes no tick cheaper, so leaving that level only needs ticks that fit. */
    const double easy_ns =
        pace->period_ns * (load == PAWL_LOAD_SLOWED ? 2 * easy_share : easy_share);
    pace->ticks_under = pace->average_ns < easy_ns ? pace->ticks_under + 1 : 0;
    if (load < PAWL_LOAD_SLOWED && pace->ticks_over >= pace->loop.overload_ticks) {
        set_load(runtime, pace, load + 1);
    } else if (load > PAWL_LOAD_NORMAL &&
               pace->ticks_under / EASING_PATIENCE >= pace->loop.overload_ticks) {
        set_load(runtime, pace, load - 1);
    }
}

static void watch_disk(pawl_runtime *runtime, pacing *pace, int64_t took_ns, int64_t worked_ns) {
    const bool is_held_up =
        (double)took_ns > pace->period_ns && (double)worked_ns <= pace->period_ns;
    pace->ticks_held_up = is_held_up ? pace->ticks_held_up + 1 : 0;
    if (pace->ticks_held_up >= pace->loop.overload_ticks) {
        runtime_warn_of_disk(runtime, runtime->disk_wait_ns);
    }
}

/* Sleeps until the next tick is due, and gives up the ticks beyond `max_catch_up`. A stop from
 * another thread interrupts no sleep, so long sleeps are cut into pieces. */
static void wait_until_due(pawl_runtime *runtime, pacing *pace) {
    const os_table *os = runtime->runner.os;
    const int64_t due = due_ns(runtime, pace);
    int64_t now = os->monotonic_ns(os);
    for (; now < due && !atomic_load(&runtime->stopping); now = os->monotonic_ns(os)) {
        const int64_t check = now + STOP_CHECK_MS * OS_MILLISECOND_NS;
        os->sleep_until(os, check < due ? check : due);
    }
    const uint64_t behind =
        now > due ? (uint64_t)((double)(now - due) / current_period_ns(runtime, pace)) : 0;
    const uint64_t given_up = behind - min_u64(behind, pace->loop.max_catch_up);
    runtime->runner.stats.ticks_given_up += given_up;
    pace->count += given_up + 1;
}

static pawl_status run(pawl_runtime *runtime, pacing *pace) {
    const os_table *os = runtime->runner.os;
    const pawl_loop *loop = &pace->loop;
    pace->origin_ns = os->monotonic_ns(os);
    while (loop->until_ticks == 0 || runtime->runner.stats.ticks < loop->until_ticks) {
        if (!loop->flat_out) {
            wait_until_due(runtime, pace);
        }
        if (atomic_exchange(&runtime->stopping, false)) {
            break;
        }
        const int64_t start_ns = os->monotonic_ns(os);
        PAWL_TRY(runtime_tick(runtime, loop->delta_ns, true));
        if (loop->flat_out) {
            continue;
        }
        const int64_t took_ns = os->monotonic_ns(os) - start_ns;
        /* Systems that wait side by side each count their time. */
        const int64_t worked_ns =
            took_ns > runtime->disk_wait_ns ? took_ns - runtime->disk_wait_ns : 0;
        watch_disk(runtime, pace, took_ns, worked_ns);
        if (!loop->never_shed) {
            adjust_load(runtime, pace, worked_ns);
        }
    }
    return PAWL_OK;
}

pawl_status pawl_runtime_run(pawl_runtime *runtime, const pawl_loop *declared) {
    pacing pace = {.loop = declared != NULL ? *declared : (pawl_loop){0}};
    pawl_loop *loop = &pace.loop;
    const double hz = loop->hz != 0 ? loop->hz : 60;
    if (!(hz >= 1e-3 && hz <= 1e6)) {
        return FAIL(PAWL_INVALID, "hz must lie between 0.001 and 1,000,000");
    }
    pace.period_ns = OS_SECOND_NS / hz;
    loop->delta_ns = loop->delta_ns != 0 ? loop->delta_ns : llround(pace.period_ns);
    loop->max_catch_up = (uint32_t)or_default(loop->max_catch_up, 5);
    loop->overload_ticks = (uint32_t)or_default(loop->overload_ticks, 30);
    PAWL_TRY(runtime_enter(runtime));
    saved_error outcome;
    outcome.status = PAWL_OK;
    runtime->period_ns = llround(pace.period_ns);
    error_save(&outcome, run(runtime, &pace));
    runtime->period_ns = 0;
    /* A transport that stops next can then send the replies of the last tick. */
    if (outcome.status == PAWL_OK && runtime->runner.hub != NULL) {
        error_save(&outcome, db_await_ticks(runtime->runner.db, runtime->progress.logged_ticks));
    }

    /* Only the loop adjusts the load, so later single steps must not inherit a raised level. */
    if (runtime->runner.stats.load != PAWL_LOAD_NORMAL) {
        set_load(runtime, &pace, PAWL_LOAD_NORMAL);
    }
    profile_publish_stats(&runtime->profile, &runtime->runner);
    runtime_leave(runtime);

    return error_restore(&outcome);
}

void pawl_runtime_stop(pawl_runtime *runtime) {
    if (runtime != NULL) {
        atomic_store(&runtime->stopping, true);
    }
}
