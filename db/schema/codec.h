/* The stored schema. A number is a little-endian u32, and a text ends in a zero byte. A list is one
 * text, with commas.
 *
 *     the counts of components, of all their fields, and of archetypes
 *     each component:  name, size, storage with the bits below, field count
 *       each field:    name, type, offset, size, flags, with STORED_SHAPE if a shape follows
 *         a struct:    size, field count, and its fields likewise
 *         an enum:     the count of values, and each one's name and its value as an i64
 *       STORED_INDEXES:     their count, and each one's list of fields and whether it is unique
 *       STORED_ATTACHABLE:  the list of its archetypes, which is empty for all, and its number
 *     each archetype:  name, number, the lists of its components and of its position's fields, its
 *                      realm's field, whether it observes
 *     the version, the count of former schemas, and the digest of each as a u64
 *
 * It is valid if it has no spare bytes, passes the checks of a declaration, and lists its
 * components and all its archetypes in the order of their names, each with a number of its own. A
 * digest is XXH3 of a schema's bytes before the version, with its archetypes and side tables
 * numbered in order. */
#ifndef PAWL_DB_SCHEMA_CODEC_H
#define PAWL_DB_SCHEMA_CODEC_H

enum {
    STORED_ATTACHABLE = 1 << 8,
    STORED_SINGLETON = 1 << 9,
    STORED_INDEXES = 1 << 10,
    STORED_SHAPE = 1 << 8
};

#endif
