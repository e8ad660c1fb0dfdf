/* pawl check, backup and salvage: the calls of pawl/admin.h, and their reports in words. */
#include "cli/command.h"
#include "cli/figures.h"
#include "cli/text.h"

#include <string.h>

static void print_line(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    write_visible(stdout, text, strlen(text));
    fputs(after, stdout);
}

static void print_position(uint64_t ticks, pawl_tsn tsn) {
    printf("%s, up to commit %s", counted(ticks, "tick", "ticks").text,
           count_figure(tsn.number).text);
}

static Outcome run_check(const Arguments *arguments) {
    const char *path = arguments->operands[0];
    const pawl_options options = progress_options();
    pawl_check_report report;
    const pawl_status status = pawl_check(path, &options, &report);
    if (status != PAWL_OK) {
        report_last_error();
        return status == PAWL_CORRUPT
                   ? report_failure("\"pawl salvage %s DEST\" saves what it can to a new folder",
                                    path)
                   : OUTCOME_FAILED;
    }
    progress_end();
    print_line("", path, " is sound: ");
    print_position(report.ticks_fenced, report.tsn);
    printf(".\nChecked %s, %s, %s, %s and %s of log.\n",
           counted(report.entities, "entity", "entities").text,
           counted(report.values, "value", "values").text,
           counted(report.index_entries, "index entry", "index entries").text,
           counted(report.store_pages, "page", "pages").text,
           bytes_figure(report.replayed_bytes).text);
    if (!report.clean) {
        puts("A game has it open, or it was left by a crash, which the next open recovers from.");
    }
    if (report.discarded_bytes > 0) {
        printf("The log ends in %s of unfinished writing, which is no damage.\n",
               bytes_figure(report.discarded_bytes).text);
    }
    return OUTCOME_DONE;
}

const Command check_command = {
    .name = "check",
    .operands = "DIR",
    .summary = "Check a world's files, values and indexes",
    .details = "Checks every page and checksum, the log, the ids, field values, unique keys,\n"
               "cascading links and indexes. It describes the first fault, and exits with 1.\n"
               "It works beside a running game, and changes nothing.",
    .example = "pawl check world",
    .run = run_check};

static Outcome run_backup(const Arguments *arguments) {
    const pawl_options options = progress_options();
    pawl_backup_report report;
    if (pawl_backup(arguments->operands[0], arguments->operands[1], &options, &report) != PAWL_OK) {
        return report_last_error();
    }
    progress_end();
    print_line("Backed up to ", arguments->operands[1], ": ");
    print_position(report.ticks_fenced, report.tsn);
    printf(", in a store of %s.\n", bytes_figure(report.store_bytes).text);
    return OUTCOME_DONE;
}

const Command backup_command = {
    .name = "backup",
    .operands = "DIR DEST",
    .summary = "Copy a world, also while its game runs",
    .details = "Writes the world's last durable state to DEST, as a compact world of its own.\n"
               "DEST must be missing or empty, and its parent must exist. The copy is read back\n"
               "before it counts. An interrupted copy never opens as a world; run the same\n"
               "command again to replace it.",
    .example = "pawl backup world backups/monday",
    .run = run_backup};

static void print_loss(const pawl_salvage_report *report) {
    if (report->damage[0] == '\0') {
        puts("No commit is known to be lost.");
        return;
    }
    print_line("Damage: ", report->damage, "\n");
    if (report->log_lost) {
        puts("None of the log could be used, so this is the last checkpoint.");
    }
    if (report->vouched_tsn.number > report->tsn.number) {
        printf("Lost: at least %s, in %s of log.\n",
               counted(report->vouched_tsn.number - report->tsn.number, "commit", "commits").text,
               bytes_figure(report->dropped_bytes).text);
    } else {
        puts("Lost: whatever came later; the log does not say how much.");
    }
    puts("New ids continue far ahead of the lost ones, but commit numbers will be used again.");
}

static Outcome run_salvage(const Arguments *arguments) {
    const pawl_options options = progress_options();
    pawl_salvage_report report;
    if (pawl_salvage(arguments->operands[0], arguments->operands[1], &options, &report) !=
        PAWL_OK) {
        return report_last_error();
    }
    progress_end();
    print_line("Salvaged to ", arguments->operands[1], ": ");
    printf("%s, ", counted(report.entities, "entity", "entities").text);
    print_position(report.ticks_fenced, report.tsn);
    puts(".");
    print_loss(&report);
    return OUTCOME_DONE;
}

const Command salvage_command = {
    .name = "salvage",
    .operands = "DIR DEST",
    .summary = "Save what is left of a damaged world",
    .details = "Writes the commits before the first damage to DEST, as a new world, and says what\n"
               "was lost. DIR stays as it is, and no game may have it open. DEST must be missing\n"
               "or empty, and its parent must exist.",
    .example = "pawl salvage world saved",
    .run = run_salvage};
