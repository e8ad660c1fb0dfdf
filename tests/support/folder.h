/* Temporary folders, under $TMPDIR or /tmp, and the files in them. */
#ifndef PAWL_TESTS_SUPPORT_FOLDER_H
#define PAWL_TESTS_SUPPORT_FOLDER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct file_path {
    char text[512];
} file_path;

file_path make_temporary_folder(void);
/* Puts this program's folders in memory, unless $TMPDIR says otherwise: for tests that would spend
 * their time in thousands of syncs, which no kill can tell from none. */
void prefer_folders_in_memory(void);
file_path path_within(const file_path *folder, const char *name);
/* A file, or a folder with all that it holds. A missing one is ignored. */
void remove_path(const file_path *path);
bool path_exists(const file_path *path);
uint64_t size_of_file(const file_path *path);
uint64_t checksum_of_file(const file_path *path);
void write_text_file(const file_path *path, const char *text);

#endif
