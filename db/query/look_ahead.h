/* Prefetches what a scan will soon need. It changes nothing. */
#ifndef PAWL_DB_QUERY_LOOK_AHEAD_H
#define PAWL_DB_QUERY_LOOK_AHEAD_H

#include "db/query/scan.h"
#include "db/space/due_rows.h"

/* Call it on entering a table. */
void look_ahead_at_tables(const table_scan *scan);

/* Call these on entering the block of a number: to read its pages, and to read its locations. */
void look_ahead_at_blocks(const table_scan *scan, uint32_t number);
void look_ahead_at_locations(const db_table *table, uint32_t number);

/* Call it once the due rows of the scan's block are known. */
void look_ahead_at_due_rows(const table_scan *scan, const due_piece *pieces, uint32_t piece_count);

#endif
