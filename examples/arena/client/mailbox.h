/* A person's mail: the newest letter, and the one that is being typed. */
#ifndef ARENA_MAILBOX_H
#define ARENA_MAILBOX_H

#include "client.h"

/* A zeroed one is idle. */
typedef struct {
    bool is_typing;
    char draft[256];   /* a name, a space and the text */
    uint64_t sequence; /* of the Tell request that waits for its reply; 0 if there is none */
    char outcome[128]; /* of the last one */
} Mailbox;

/* Starts a letter. `name`, which may be null, is the recipient to suggest. */
void mailbox_begin(Mailbox *mailbox, const char *name);

/* Takes a key while a letter is being typed. Enter sends the letter. */
void mailbox_press(Mailbox *mailbox, pawl_connection *connection, int key);

/* Call it after each frame. */
void mailbox_read_replies(Mailbox *mailbox, const pawl_mirror *mirror);

/* Prints two lines. */
void mailbox_draw(const Mailbox *mailbox, const pawl_mirror *mirror);

#endif
