#include "signals.h"

#include "session.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

static struct termios first_mode;

/* In the background the terminal is another program's. */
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
    errno = error;
}

void guard_terminal(void) {
    static const int numbers[] = {SIGTSTP, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    const struct sigaction action = {.sa_handler = on_leaving, .sa_flags = SA_RESTART};
    if (tcgetattr(STDIN_FILENO, &first_mode) == 0) {
        for (size_t i = 0; i < PAWL_COUNT(numbers); i++) {
            sigaction(numbers[i], &action, NULL);
        }
    }
}

static void on_interrupt(int number) {
    (void)number;
    sql_is_cancelled = 1;
}

void catch_interrupts(bool ends_waits) {
    const struct sigaction action = {.sa_handler = on_interrupt,
                                     .sa_flags = ends_waits ? 0 : SA_RESTART};
    sigaction(SIGINT, &action, NULL);
}
