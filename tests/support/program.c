#include "program.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void open_channel(program_output output, int ends[2]) {
    if (output != OUTPUT_TERMINAL) {
        assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
        return;
    }
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(ends[0] >= 0 && grantpt(ends[0]) == 0 && unlockpt(ends[0]) == 0);
    ends[1] = open(ptsname(ends[0]), O_WRONLY | O_NOCTTY | O_CLOEXEC);
    assert_true(ends[1] >= 0);
}

pid_t spawn_program(const char *const *arguments, int input, int output, int errors) {
    const file_path path = path_within(&(file_path){PAWL_BIN_DIR}, arguments[0]);
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(input, STDIN_FILENO);
        dup2(errors, STDERR_FILENO);
        if (output < 0) {
            close(STDOUT_FILENO);
        } else {
            dup2(output, STDOUT_FILENO);
        }
        execv(arguments[0][0] == '/' ? arguments[0] : path.text, (char *const *)arguments);
        _exit(127);
    }
    return pid;
}

int await_exit(pid_t pid) {
    int status = 0;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void assert_exit(int status, int expected_status, const char *errors) {
    /* A sanitizer's report can share its exit status with an expected failure. */
    if (status != expected_status || strstr(errors, "Sanitizer") != NULL ||
        strstr(errors, "runtime error") != NULL) {
        fail_msg("status %d, expected %d: %s", status, expected_status, errors);
    }
}

void start_program(program *child, program_output output, const char *const *arguments) {
    int ends[2];
    open_channel(output, ends);
    *child = (program){.stream = fdopen(ends[0], "r"), .error_file = tmpfile()};
    assert_non_null(child->stream);
    assert_non_null(child->error_file);
    child->pid = spawn_program(arguments, STDIN_FILENO, output == OUTPUT_CLOSED ? -1 : ends[1],
                               fileno(child->error_file));
    close(ends[1]);
}

static bool take(const char **text, const char *expected) {
    const bool found = strncmp(*text, expected, strlen(expected)) == 0;
    *text += found ? strlen(expected) : 0;
    return found;
}

static uint64_t take_number(const char **text, const char *before, int base) {
    assert_true(take(text, before));
    char *end = NULL;
    const uint64_t number = strtoull(*text, &end, base);
    assert_true(end > *text);
    *text = end;
    return number;
}

static void read_event(program *child, const char *text) {
    const arena_event before = child->durable.count > 0 ? child->durable : child->open;
    arena_event *event = &child->durable;
    if (take(&text, "open")) {
        event = &child->open;
    } else if (take(&text, "done")) {
        event = &child->done;
    } else {
        assert_true(take(&text, "durable"));
    }
    assert_int_equal(child->done.count, 0);
    event->count++;
    assert_int_equal(child->open.count, 1);

    event->tick = take_number(&text, "\",\"tick\":", 10);
    event->trades = take_number(&text, ",\"trades\":", 10);
    assert_true(event->tick >= before.tick && event->trades >= before.trades);
    if (event == &child->durable) {
        assert_true(event->tick > before.tick || event->trades > before.trades);
    } else {
        event->gold = take_number(&text, ",\"gold\":", 10);
        event->entities = take_number(&text, ",\"entities\":", 10);
    }
    if (event == &child->done) {
        event->hash = take_number(&text, ",\"hash\":\"", 16);
        assert_true(take(&text, "\""));
        assert_true(event->tick == before.tick && event->trades == before.trades);
    }
    assert_string_equal(text, "}\n");
}

bool follow_program(program *child) {
    char line[sizeof child->output];
    if (child->stream == NULL || fgets(line, sizeof line, child->stream) == NULL) {
        return false;
    }
    const char *text = line;
    if (take(&text, "{\"event\":\"")) {
        read_event(child, text);
    } else if (strlen(child->output) + strlen(line) < sizeof child->output) {
        memcpy(child->output + strlen(child->output), line, strlen(line) + 1);
    }
    return true;
}

void follow_to_durable_tick(program *child, uint64_t tick) {
    while (child->open.count == 0 || (child->open.tick < tick && child->durable.tick < tick)) {
        if (!follow_program(child)) {
            finish_program(child, 0);
            fail_msg("it ended before tick %llu", (unsigned long long)tick);
        }
    }
}

void finish_program(program *child, int expected_status) {
    while (follow_program(child)) {
    }
    child->exit_status = await_exit(child->pid);
    assert_true(pread(fileno(child->error_file), child->errors, sizeof child->errors - 1, 0) >= 0);
    fclose(child->error_file);
    if (child->stream != NULL) {
        fclose(child->stream);
    }
    assert_exit(child->exit_status, expected_status, child->errors);
}

program run_program(int expected_status, const char *const *arguments) {
    program child;
    start_program(&child, OUTPUT_PIPE, arguments);
    finish_program(&child, expected_status);
    return child;
}

void assert_contains(const char *text, const char *part) {
    if (strstr(text, part) == NULL) {
        fail_msg("\"%s\" is not in: %s", part, text);
    }
}
