#include "os/crew.h"

#include "os/base/sort.h"

#include <sched.h>

/* Fewer entries are sorted before a thread has started. */
enum { MIN_SHARED_ENTRIES = 1 << 16 };

uint32_t crew_best_size(void) {
    cpu_set_t allowed;
    const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return is_known ? (uint32_t)min_u64((uint64_t)CPU_COUNT(&allowed), MAX_CREW) : MAX_CREW;
}

static void *do_tasks(void *argument) {
    const crew_member *self = argument;
    crew *shared = self->crew;
    for (size_t task = 0; (task = atomic_fetch_add(&shared->next_task, 1)) < shared->task_count;) {
        const pawl_status status =
            shared->work(shared->user, task, (uint32_t)(self - shared->members));
        if (status != PAWL_OK) {
            atomic_store(&shared->next_task, shared->task_count);
            mutex_lock(&shared->mutex);
            if (task < shared->failed_task) {
                shared->failed_task = task;
                shared->failure.status = PAWL_OK;
                error_save(&shared->failure, status);
            }
            mutex_unlock(&shared->mutex);
        }
    }
    return NULL;
}

void crew_start(crew *started, const os_table *os, uint32_t size, size_t task_count,
                crew_task *work, void *user) {
    ASSERT(size <= MAX_CREW);
    *started = (crew){.work = work,
                      .user = user,
                      .task_count = task_count,
                      .size = 1,
                      .members = {{.crew = started}},
                      .failed_task = SIZE_MAX};
    mutex_init(&started->mutex);
    for (; os->start_thread != NULL && started->size < size && started->size <= task_count;
         started->size++) {
        crew_member *member = &started->members[started->size];
        member->crew = started;
        if (os->start_thread(os, &member->thread, "pawl-crew", do_tasks, member) != 0) {
            break;
        }
    }
}

pawl_status crew_finish(crew *finished, pawl_status status) {
    if (status != PAWL_OK) {
        atomic_store(&finished->next_task, finished->task_count);
    }
    (void)do_tasks(&finished->members[0]);
    for (uint32_t i = 1; i < finished->size; i++) {
        pthread_join(finished->members[i].thread, NULL);
    }
    mutex_destroy(&finished->mutex);
    return status != PAWL_OK ? status : error_restore(&finished->failure);
}

typedef struct sort_step {
    sort_part *work;
    void *user;
} sort_step;

static pawl_status sort_one_part(void *user, size_t task, uint32_t member) {
    const sort_step *step = user;
    (void)member;
    step->work(step->user, task);
    return PAWL_OK;
}

static void share_step(const os_table *os, size_t part_count, sort_part *work, void *user) {
    sort_step step = {work, user};
    crew sorters;
    crew_start(&sorters, os, crew_best_size(), part_count, sort_one_part, &step);
    (void)crew_finish(&sorters, PAWL_OK);
}

pawl_status crew_sort(const os_table *os, uint64_t *entries, size_t count, uint32_t key_words) {
    return count < MIN_SHARED_ENTRIES
               ? sort_entries(os, entries, count, key_words)
               : sort_entries_in_parts(os, entries, count, key_words, share_step);
}
