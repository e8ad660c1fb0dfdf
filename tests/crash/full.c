/* A disk that is really full: a small tmpfs, or where none can be mounted a limit on file sizes. */
#include "modes.h"
#include "trial.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ROUNDS = 4, ACTIONS = 60 };

typedef struct volume {
    file_path ballast;
    bool is_mounted;
    struct rlimit unlimited;
} volume;

/* The mount is private to this process, and goes with it. */
static bool mount_small(const file_path *folder) {
    static int is_private = -1;
    if (is_private < 0) {
        is_private =
            unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    }
    return is_private && mount("none", folder->text, "tmpfs", 0, "size=8m") == 0;
}

static void fill(const volume *full, uint64_t room) {
    if (!full->is_mounted) {
        DEMAND_SYSTEM(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
        DEMAND_SYSTEM(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, full->unlimited.rlim_max}) ==
                      0);
        return;
    }
    struct statvfs space;
    const int descriptor = open(full->ballast.text, O_CREAT | O_WRONLY, 0666);
    DEMAND_SYSTEM(descriptor >= 0 && fstatvfs(descriptor, &space) == 0);
    DEMAND_SYSTEM(fallocate(descriptor, 0, 0, (off_t)(space.f_bavail * space.f_bsize - room)) == 0);
    close(descriptor);
}

static void make_room(const volume *full) {
    remove_path(&full->ballast);
    DEMAND_SYSTEM(setrlimit(RLIMIT_FSIZE, &full->unlimited) == 0);
}

void mode_full(const file_path *folder, uint64_t seed) {
    volume full = {.ballast = path_within(folder, "ballast"), .is_mounted = mount_small(folder)};
    DEMAND_SYSTEM(getrlimit(RLIMIT_FSIZE, &full.unlimited) == 0);
    const char *figure = full.is_mounted
                             ? "failures on a full tmpfs"
                             : "failures under RLIMIT_FSIZE, as mounting a tmpfs is not permitted";
    tally(figure, 0);
    trial run;
    trial_open(&run, folder, seed);
    run.population = 24;
    run.options.log_segment_bytes = 16 << 10;
    run.host.uses_real_back_end = true;
    run.options.log_backend = seed % 2 == 0 ? PAWL_LOG_AUTO : PAWL_LOG_PWRITE;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        /* A row of seeds leaves every amount of room that a creation can run out of. */
        const uint64_t pages = round == 0 ? seed % 32 : dice_below(&run.random, 16);
        verdict_detail("round %" PRIu64 ", with room for %" PRIu64 " pages", round, pages);
        fill(&full, pages * OS_SECTOR_BYTES);
        run.migrates = dice_one_in(&run.random, 3);
        const bool opened = trial_start(&run, (fault){FAULT_REAL});
        if (opened) {
            trial_act(&run, ACTIONS);
            trial_check(&run);
            trial_shut_down(&run);
        }
        tally(figure, !opened || run.clean != EXPECT_YES);
        make_room(&full);
        trial_start(&run, (fault){0});
        trial_act(&run, ACTIONS / 6);
        trial_shut_down(&run);
    }
    trial_close(&run);
    DEMAND_SYSTEM(!full.is_mounted || umount(folder->text) == 0);
}
