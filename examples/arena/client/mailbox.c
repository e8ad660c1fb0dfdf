#include "mailbox.h"

#include "terminal.h"

#include <inttypes.h>
#include <langinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DELETE_KEY = 0x7f };

void mailbox_begin(Mailbox *mailbox, const char *name) {
    *mailbox = (Mailbox){.is_typing = true};
    if (name != NULL) {
        (void)snprintf(mailbox->draft, sizeof mailbox->draft, "%s ", name);
    }
}

static void set_outcome(Mailbox *mailbox, const char *outcome) {
    (void)snprintf(mailbox->outcome, sizeof mailbox->outcome, "%s", outcome);
}

/* The server ends the connection of a client whose text is not UTF-8. */
static bool is_utf8(const char *text) {
    if (strcmp(nl_langinfo(CODESET), "UTF-8") == 0) {
        return mbstowcs(NULL, text, 0) != (size_t)-1;
    }
    while (*text != '\0' && (*text & 0x80) == 0) {
        text++;
    }
    return *text == '\0';
}

static void send_draft(Mailbox *mailbox, pawl_connection *connection) {
    mailbox->is_typing = false;
    if (!is_utf8(mailbox->draft)) {
        set_outcome(mailbox, "the letter is not UTF-8");
        return;
    }
    char *text = mailbox->draft + strcspn(mailbox->draft, " ");
    if (*text != '\0') {
        *text++ = '\0';
    }
    if (PAWL_SEND_WITH(connection, Tell, &(Tell){0}, &mailbox->sequence,
                       PAWL_WITH_TEXT("Tell.to", mailbox->draft),
                       PAWL_WITH_TEXT("Tell.text", text)) != PAWL_OK) {
        set_outcome(mailbox, pawl_client_last_error());
    }
}

static bool continues_character(int byte) {
    return (byte & 0xc0) == 0x80;
}

void mailbox_press(Mailbox *mailbox, pawl_connection *connection, int key) {
    size_t length = strlen(mailbox->draft);
    if (key == '\n' || key == '\r') {
        send_draft(mailbox, connection);
    } else if (key == DELETE_KEY || key == '\b') {
        while (length > 0 && continues_character(mailbox->draft[--length])) {
        }
        mailbox->draft[length] = '\0';
    } else if (key >= ' ' && length + 1 < sizeof mailbox->draft) {
        mailbox->draft[length] = (char)key;
        mailbox->draft[length + 1] = '\0';
    }
}

/* A request that is settled without a reply has been handled. */
void mailbox_read_replies(Mailbox *mailbox, const pawl_mirror *mirror) {
    if (mailbox->sequence == 0 || pawl_mirror_get_state(mirror)->settled < mailbox->sequence) {
        return;
    }
    set_outcome(mailbox, "the letter was delivered");
    const pawl_reply *reply = NULL;
    for (size_t i = 0; (reply = pawl_mirror_reply(mirror, i)) != NULL; i++) {
        if (reply->first_sequence <= mailbox->sequence &&
            mailbox->sequence <= reply->last_sequence) {
            set_outcome(mailbox, reply->kind == PAWL_REPLY_REFUSAL ? reply->bytes
                                                                   : "the letter was dropped");
        }
    }
    mailbox->sequence = 0;
}

static const pawl_mirrored *newest_letter(const pawl_mirror *mirror) {
    const pawl_mirrored *newest = NULL;
    const pawl_mirrored *letter = NULL;
    for (size_t i = 0; (letter = pawl_mirror_at(mirror, "mail", i)) != NULL; i++) {
        newest = newest == NULL || letter->entity.id > newest->entity.id ? letter : newest;
    }
    return newest;
}

/* Another player wrote the letter, so it must not reach the terminal as it is. */
void mailbox_draw(const Mailbox *mailbox, const pawl_mirror *mirror) {
    const pawl_mirrored *letter = newest_letter(mirror);
    const char *sender = PAWL_MIRRORED_TEXT(letter, "Mail.sender");
    const char *text = PAWL_MIRRORED_TEXT(letter, "Mail.text");
    size_t count = 0;
    const Ware *wares = PAWL_MIRRORED_LIST(letter, "Mail.wares", Ware, &count);
    if (sender != NULL && text != NULL) {
        terminal_print_harmless(sender);
        printf(" writes: ");
        terminal_print_harmless(text);
        for (size_t i = 0; i < count; i++) {
            printf("%s%" PRId64, i == 0 ? "  Prices: " : ", ", wares[i].price);
        }
    }
    printf("\033[K\n%s", mailbox->is_typing ? "name and text: " : "");
    terminal_print_harmless(mailbox->is_typing ? mailbox->draft : mailbox->outcome);
    printf("\033[K\n");
}
