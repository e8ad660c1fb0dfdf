/* An f32 as the number that a person would write for it. */
#ifndef CLI_SQL_TABLES_DECIMAL_H
#define CLI_SQL_TABLES_DECIMAL_H

/* Returns the double nearest to the shortest decimal of `value`, which is the text of format_f32.
 * The result converts back to `value`, so results are distinct and keep the order of the f32s. */
double sql_decimal_of_f32(float value);

#endif
