/* Letters between players. A mailbox is the letters that link to a player. It has a size, so mail
 * levels off. */
#ifndef ARENA_MAIL_H
#define ARENA_MAIL_H

#include "schema.h"

enum { MAILBOX_LETTERS = 8 };

/* Sends a letter with the sender's name and wares. If the mailbox is full, its oldest letter is
 * thrown away. The system must read Name and Item, write Mail, and spawn and destroy Letter. */
pawl_status mail_send(pawl_txn *txn, pawl_entity from, pawl_entity to, const char *text);

#endif
