#include "terminal.h"

#include "session.h"

#include <errno.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

/* The longest wait for input. A signal that comes just before a wait does not interrupt it. */
enum { WAIT_MS = 500 };

static struct termios first_mode;
static volatile sig_atomic_t was_resumed;
static volatile sig_atomic_t was_resized;

/* Sets the terminal's mode, unless the shell is in the background, where another program owns the
 * terminal. */
static void set_mode(const struct termios *mode) {
    const pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (foreground < 0 || foreground == getpgrp()) {
        tcsetattr(STDIN_FILENO, TCSANOW, mode);
    }
}

static void on_leaving(int number) {
    const int error = errno;
    struct termios mode = first_mode;
    struct sigaction own;
    tcgetattr(STDIN_FILENO, &mode);
    set_mode(&first_mode);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &own);
    sigset_t itself;
    sigemptyset(&itself);
    sigaddset(&itself, number);
    pthread_sigmask(SIG_UNBLOCK, &itself, NULL);
    raise(number); /* returns once a suspended shell is resumed */
    sigaction(number, &own, NULL);
    set_mode(&mode);
    was_resumed = 1;
    errno = error;
}

static void on_notice(int number) {
    *(number == SIGINT ? &sql_is_cancelled : &was_resized) = 1;
}

void terminal_catch_signals(void) {
    static const int leaving[] = {SIGTSTP, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action = {.sa_handler = on_notice, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGWINCH, &action, NULL);
    action.sa_handler = on_leaving;
    if (tcgetattr(STDIN_FILENO, &first_mode) == 0) {
        for (size_t i = 0; i < PAWL_COUNT(leaving); i++) {
            sigaction(leaving[i], &action, NULL);
        }
    }
}

/* Waits until a key can be read. False after Ctrl-C. */
static bool await_input(EditLine *editor) {
    for (int ready = 0; !sql_is_cancelled;) {
        if (was_resized) {
            was_resized = 0;
            el_resize(editor);
        }
        if (was_resumed) {
            was_resumed = 0;
            el_set(editor, EL_REFRESH);
        }
        if (ready > 0) {
            return true;
        }
        ready = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, WAIT_MS);
    }
    return false;
}

int terminal_read_key(EditLine *editor, wchar_t *key) {
    mbstate_t state = {0};
    for (;;) {
        char byte = 0;
        const ssize_t count = await_input(editor) ? read(STDIN_FILENO, &byte, 1) : -1;
        if (count <= 0) {
            return (int)count;
        }
        const size_t used = mbrtowc(key, &byte, 1, &state);
        if (used <= 1) {
            return 1;
        }
        if (used == (size_t)-1) { /* not a valid character: drop it */
            state = (mbstate_t){0};
        }
    }
}
