/* pawl-bench: the command line, and a process and a folder for each workload. */
#include "report.h"
#include "workloads.h"

#include <errno.h>
#include <getopt.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

/* Unlike /tmp, /var/tmp is on a disk by convention. */
#define DEFAULT_DIRECTORY "/var/tmp"

enum { EXIT_USAGE = 2 };

static const bench_workload *const workloads[] = {
    &tick_workload,
    &tick_versioned_workload,
    &tick_durable_workload,
    &tick_tail_workload,
    &tick_gaps_workload,
    &tick_kinds_workload,
    &tick_grid_workload,
    &tick_churn_workload,
    &tick_indexed_workload,
    &disk_workload,
    &disk_steering_workload,
    &disk_sparse_workload,
    &get_workload,
    &get_large_workload,
    &set_workload,
    &churn_workload,
    &systems_workload,
    &systems_small_workload,
    &parallel_workload,
    &commands_workload,
    &trade_workload,
    &trade_synced_workload,
    &trade_pipelined_workload,
    &trade_threads_workload,
#ifdef HAS_SERVER
    &transfers_workload,
#endif
    &read_workload,
    &spawn_workload,
    &scan_versioned_workload,
    &top_workload,
    &index_lookup_workload,
    &index_range_workload,
    &timers_workload,
    &reopen_workload,
    &memory_workload,
    &cold_workload,
    &tier_workload,
    &radius_workload,
    &frames_workload,
    &attach_workload,
    &scan_attached_workload,
    &mail_workload,
    &mail_memory_workload,
    &leaderboard_workload,
    &large_workload,
};

static const char usage[] =
    "Usage: pawl-bench [--json] [--dir DIRECTORY] [NAME...]\n"
    "Runs the named workloads, or all but `large`, in turn with their baselines.\n"
    "\n"
    "  --json           print a line of JSON for each workload, not a table\n"
    "  --dir DIRECTORY  where the files go, on a real disk (default: " DEFAULT_DIRECTORY ")\n"
    "  --list           list the workloads\n"
    "  --help           show this text\n"
    "\n"
    "Exits with 1 after an error or a wrong result, and 2 for bad arguments.\n"
    "A missed target is no error.\n";

typedef struct command_line {
    const char *directory;
    bool json;
    bool named_any;
    bool named[PAWL_COUNT(workloads)];
} command_line;

static _Noreturn void refuse(const char *subject, const char *reason) {
    fprintf(stderr, "pawl-bench: %s: %s\n", subject, reason);
    exit(EXIT_USAGE);
}

static void select_workload(command_line *parsed, const char *name) {
    for (size_t i = 0; i < PAWL_COUNT(workloads); i++) {
        if (strcmp(workloads[i]->name, name) == 0) {
            parsed->named[i] = true;
            parsed->named_any = true;
            return;
        }
    }
    refuse(name, "no such workload; --list names them");
}

static command_line parse_arguments(int count, char **words) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"dir", required_argument, NULL, 'd'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    command_line parsed = {.directory = DEFAULT_DIRECTORY};
    /* The leading '-' hands over each NAME as option 1, wherever it stands. */
    for (int option; (option = getopt_long(count, words, "-h", options, NULL)) != -1;) {
        switch (option) {
        case 1:
            select_workload(&parsed, optarg);
            break;
        case 'j':
            parsed.json = true;
            break;
        case 'd':
            parsed.directory = optarg;
            break;
        case 'l':
            for (size_t i = 0; i < PAWL_COUNT(workloads); i++) {
                printf("%-16s %s\n", workloads[i]->name, workloads[i]->summary);
            }
            exit(EXIT_SUCCESS);
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            fputs(usage, stderr);
            exit(EXIT_USAGE);
        }
    }
    for (int i = optind; i < count; i++) {
        select_workload(&parsed, words[i]); /* after "--" */
    }
    return parsed;
}

static void require_disk(const char *directory) {
    struct statfs file_system;
    if (statfs(directory, &file_system) != 0) {
        refuse(directory, strerror(errno));
    }
    if (file_system.f_type == TMPFS_MAGIC || file_system.f_type == RAMFS_MAGIC) {
        refuse(directory, "it is in memory, where a sync is free; name a real disk with --dir");
    }
}

/* Returns the child's wait status. Any other of the blocked signals ends the child, and is left
 * pending, to end this process too once the files are gone. */
static int wait_for(pid_t child, const sigset_t *blocked) {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        const int received = sigwaitinfo(blocked, NULL);
        if (received > 0 && received != SIGCHLD) {
            kill(child, SIGKILL);
            waitpid(child, &status, 0);
            raise(received);
            break;
        }
    }
    return status;
}

/* Runs a workload in a child process, so that it inherits no other's heap, and so that its files
 * can be removed however it ends. */
static bool run_workload(const bench_workload *workload, const command_line *arguments) {
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGINT);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    sigprocmask(SIG_BLOCK, &blocked, &before);

    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/pawl-bench-XXXXXX", arguments->directory);
    if (mkdtemp(folder) == NULL) {
        refuse(arguments->directory, strerror(errno));
    }
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (workload->show != NULL) {
            workload->show(folder, arguments->json);
        } else {
            const bench_result result = measure(workload, folder);
            (arguments->json ? report_json : report_table)(workload, &result);
        }
        check_system(fflush(stdout) == 0, "write the result");
        exit(EXIT_SUCCESS);
    }
    const int status = child > 0 ? wait_for(child, &blocked) : 0;
    remove_tree(folder);
    check_system(child > 0, "start a process");
    sigprocmask(SIG_SETMASK, &before, NULL);

    if (status != 0) {
        fprintf(stderr, "pawl-bench: %s: %s\n", workload->name,
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed");
    }
    return status == 0;
}

int main(int count, char **words) {
    const command_line arguments = parse_arguments(count, words);
    require_disk(arguments.directory);
    bool needs_heading = !arguments.json;
    bool succeeded = true;
    for (size_t i = 0; i < PAWL_COUNT(workloads); i++) {
        const bool has_contenders = workloads[i]->show == NULL;
        if (arguments.named[i] || (!arguments.named_any && has_contenders)) {
            if (needs_heading && has_contenders) {
                report_table_heading();
                needs_heading = false;
            }
            succeeded = run_workload(workloads[i], &arguments) && succeeded;
        }
    }
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
