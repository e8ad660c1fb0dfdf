#include "complete.h"

#include "cli/memory.h"
#include "dot_commands.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void offer(WordCompletion *completion, const char *word, const char *name, size_t length) {
    if (length < completion->typed_length ||
        sqlite3_strnicmp(name, word, (int)completion->typed_length) != 0) {
        return;
    }
    completion->candidates =
        must_extend(completion->candidates, completion->count, sizeof(Candidate));
    snprintf(completion->candidates[completion->count++].text, SQL_NAME_SIZE, "%.*s", (int)length,
             name);
}

static void offer_names(WordCompletion *completion, const char *word, const SqlCatalog *catalog,
                        bool with_columns) {
    for (size_t i = 0; i < catalog->table_count; i++) {
        const SqlTable *table = &catalog->tables[i];
        offer(completion, word, table->name, strlen(table->name));
        for (size_t j = 0; with_columns && j < table->column_count; j++) {
            offer(completion, word, table->columns[j].name, strlen(table->columns[j].name));
        }
    }
}

static void offer_keywords(WordCompletion *completion, const char *word) {
    const char *keyword = NULL;
    int length = 0;
    for (int i = 0; sqlite3_keyword_name(i, &keyword, &length) == SQLITE_OK; i++) {
        offer(completion, word, keyword, (size_t)length);
    }
}

/* Whether the word before `end` is one that a table's name follows. */
static bool wants_table(const char *line, size_t end) {
    static const char *const leads[] = {"from", "join", "into", "update", ".schema"};
    while (end > 0 && line[end - 1] == ' ') {
        end--;
    }
    size_t start = end;
    while (start > 0 && line[start - 1] != ' ') {
        start--;
    }
    for (size_t i = 0; i < PAWL_COUNT(leads); i++) {
        if (strlen(leads[i]) == end - start &&
            sqlite3_strnicmp(line + start, leads[i], (int)(end - start)) == 0) {
            return true;
        }
    }
    return false;
}

static int compare_candidates(const void *left, const void *right) {
    return sqlite3_stricmp(left, right);
}

static void settle(WordCompletion *completion) {
    Candidate *candidates = completion->candidates;
    qsort(candidates, completion->count, sizeof *candidates, compare_candidates);
    size_t kept = 1;
    for (size_t i = 1; i < completion->count; i++) {
        if (compare_candidates(&candidates[i], &candidates[kept - 1]) != 0) {
            candidates[kept++] = candidates[i];
        }
    }
    completion->count = kept;
    completion->common = candidates[0];
    char *common = completion->common.text;
    for (size_t length = strlen(common);
         sqlite3_strnicmp(common, candidates[kept - 1].text, (int)length) != 0;) {
        common[--length] = '\0';
    }
}

WordCompletion complete_word(const SqlCatalog *catalog, const char *line, size_t length) {
    size_t start = length;
    while (start > 0 && (isalnum((unsigned char)line[start - 1]) || line[start - 1] == '_')) {
        start--;
    }
    const bool is_command = start == 1 && line[0] == '.';
    const char *word = is_command ? line : line + start;
    WordCompletion completion = {.typed_length = (size_t)(line + length - word)};
    if (is_command) {
        for (size_t i = 0; dot_command_name(i) != NULL; i++) {
            offer(&completion, word, dot_command_name(i), strlen(dot_command_name(i)));
        }
    } else if (wants_table(line, start)) {
        offer_names(&completion, word, catalog, false);
    } else if (start < length) {
        offer_names(&completion, word, catalog, true);
        if (completion.count == 0 || start == 0) {
            offer_keywords(&completion, word);
        }
    }
    if (completion.count > 0) {
        settle(&completion);
    }
    return completion;
}
