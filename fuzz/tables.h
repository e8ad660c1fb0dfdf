/* The examples' table reader, apart from db/table.h, which has some of the same names. */
#ifndef PAWL_FUZZ_TABLES_H
#define PAWL_FUZZ_TABLES_H

#include <stddef.h>

/* Reads a text, an integer and a real from every row, and checks them. */
void read_table(const char *path, size_t file_bytes);

#endif
