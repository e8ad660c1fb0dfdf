/* Declares a struct and its description together, so that no member can be forgotten.
 *
 *     PAWL_DEFINE_ENUM(Rarity, COMMON, RARE, (EPIC, 10));
 *     PAWL_DEFINE(Vec2, (float, x), (float, y));
 *     PAWL_DEFINE(Hero,
 *                 (pawl_string, name, PAWL_UNIQUE | PAWL_CASELESS),
 *                 (Rarity, rarity, PAWL_INDEXED),
 *                 (Vec2, home),
 *                 PAWL_ARRAY(char, title, 24),
 *                 PAWL_LIST(Vec2, path));
 *
 *     static const pawl_component components[] = {PAWL_DEFINED(Hero)};
 *
 * A member is (Type, name) or (Type, name, flags), with the flags of schema.h. Its type is one
 * word: int8_t to uint64_t, int, unsigned, float, double, bool, pawl_entity, pawl_string,
 * pawl_bytes, char in an array, or one that a macro here has defined or described. A struct or an
 * enum has 64 members at most; describe a larger one as if it came from elsewhere.
 *
 * Use the macros outside functions. They suit a header, since all that they define is static. */
#ifndef PAWL_DEFINE_H
#define PAWL_DEFINE_H

#include <pawl/schema.h>

/* clang-format off */

/* Defines the struct `Struct`, and the array of pawl_field `Struct_fields`. */
#define PAWL_DEFINE(Struct, ...)                                                                \
    typedef struct Struct { PAWL_EACH_(PAWL_DECLARE_, Struct, __VA_ARGS__) } Struct;            \
    static const pawl_field Struct##_fields[] = {PAWL_EACH_(PAWL_DEPICT_, Struct, __VA_ARGS__)}; \
    PAWL_DESCRIBE(Struct, Struct##_fields)

/* A member that is an array: PAWL_ARRAY(Type, name, count), and perhaps flags. */
#define PAWL_ARRAY(Type, name, ...) PAWL_ARRAY_(Type, name, __VA_ARGS__, 0, )

/* A member that is a pawl_list of numbers, links, enums or structs. */
#define PAWL_LIST(Type, name)                                                                  \
    (Type, name, PAWL_UNBOUNDED,                                                               \
     PAWL_ASSERT_(PAWL_SECOND_(PAWL_UNLISTABLE_##Type, 1, ),                                   \
                  "a list cannot hold unbounded values; use an entity for each, or a struct "  \
                  "with a char array");                                                        \
     pawl_list name)

/* Defines the enum `Enum`. Each value is NAME or (NAME, number), and they count as in C. */
#define PAWL_DEFINE_ENUM(Enum, ...)                                             \
    typedef enum Enum { PAWL_EACH_(PAWL_ENUMERATOR_, Enum, __VA_ARGS__) } Enum; \
    PAWL_DESCRIBE_ENUM(Enum, __VA_ARGS__)

/* C only. Describes a defined struct as a component, with any further members of pawl_component:
 * PAWL_DEFINED(Burning, .attachable = true). In C++, use PAWL_COMPONENT with `Struct_fields`. */
#define PAWL_DEFINED(...) PAWL_DEFINED_(__VA_ARGS__, )

/* These let a struct or an enum from elsewhere be the type of a member. `fields` is an array of
 * pawl_field, and an enum is given by the names of its values. */
#define PAWL_DESCRIBE(Struct, fields)                                         \
    enum { pawl_type_of_##Struct = PAWL_STRUCT };                             \
    __attribute__((unused)) static const pawl_shape pawl_shape_of_##Struct = { \
        fields, PAWL_COUNT(fields), sizeof(Struct), PAWL_ALIGNMENT_(Struct), NULL, 0}
#define PAWL_DESCRIBE_ENUM(Enum, ...)                                                           \
    enum { pawl_type_of_##Enum = PAWL_INTEGER_TYPE_(Enum) };                                    \
    static const pawl_enum_value pawl_values_of_##Enum[] = {                                    \
        PAWL_EACH_(PAWL_NAMED_VALUE_, Enum, __VA_ARGS__)};                                      \
    __attribute__((unused)) static const pawl_shape pawl_shape_of_##Enum = {                    \
        NULL, 0, 0, 0, pawl_values_of_##Enum, PAWL_COUNT(pawl_values_of_##Enum)}

/* As PAWL_FIELD_WITH, for a member of a struct from elsewhere whose type is a struct or an enum, or
 * an array of those. With PAWL_UNBOUNDED in `flags`, the member is a pawl_list of the type. */
#define PAWL_FIELD_OF(Struct, member, Type, flags) \
    PAWL_CALL_(PAWL_FIELD_OF_, Struct, member, flags, PAWL_OPEN_(PAWL_KIND_OF_(Type)))

/* The rest serves the macros above. */

#define PAWL_DEFINED_(Struct, ...)                                                             \
    {.name = #Struct, .fields = Struct##_fields, .field_count = PAWL_COUNT(Struct##_fields),   \
     .size = sizeof(Struct), .alignment = PAWL_ALIGNMENT_(Struct), __VA_ARGS__}
#define PAWL_ARRAY_(Type, name, count, flags, ...) (Type, name, flags, Type name[count])
#define PAWL_FIELD_OF_(Struct, member, flags, type, own_flags, shape) \
    PAWL_FIELD_AS_(Struct, member, type, (flags) | (own_flags), shape)

#define PAWL_UNLISTABLE_pawl_string , 0
#define PAWL_UNLISTABLE_pawl_bytes , 0

#ifdef __cplusplus
#define PAWL_ASSERT_ static_assert
#define PAWL_IS_UNSIGNED_(Enum) ((__underlying_type(Enum))-1 > 0)
#else
#define PAWL_ASSERT_ _Static_assert
#define PAWL_IS_UNSIGNED_(Enum) ((Enum)-1 > (Enum)0)
#endif

/* An enum of four bytes or more is signed, so that it is the same in C and in C++. */
#define PAWL_INTEGER_TYPE_(Enum)                                            \
    (sizeof(Enum) == 8 ? PAWL_I64 : sizeof(Enum) == 4 ? PAWL_I32            \
     : PAWL_IS_UNSIGNED_(Enum) ? (sizeof(Enum) == 2 ? PAWL_U16 : PAWL_U8)        \
     : (sizeof(Enum) == 2 ? PAWL_I16 : PAWL_I8))

/* A type's pawl_type, flags and shape, in parentheses. */
#define PAWL_KIND_OF_(Type) \
    PAWL_SECOND_(PAWL_BUILT_IN_##Type, ((pawl_type)pawl_type_of_##Type, 0, &pawl_shape_of_##Type), )
#define PAWL_BUILT_IN_int8_t , (PAWL_I8, 0, NULL)
#define PAWL_BUILT_IN_int16_t , (PAWL_I16, 0, NULL)
#define PAWL_BUILT_IN_int32_t , (PAWL_I32, 0, NULL)
#define PAWL_BUILT_IN_int64_t , (PAWL_I64, 0, NULL)
#define PAWL_BUILT_IN_uint8_t , (PAWL_U8, 0, NULL)
#define PAWL_BUILT_IN_uint16_t , (PAWL_U16, 0, NULL)
#define PAWL_BUILT_IN_uint32_t , (PAWL_U32, 0, NULL)
#define PAWL_BUILT_IN_uint64_t , (PAWL_U64, 0, NULL)
#define PAWL_BUILT_IN_int , (PAWL_I32, 0, NULL)
#define PAWL_BUILT_IN_unsigned , (PAWL_U32, 0, NULL)
#define PAWL_BUILT_IN_float , (PAWL_F32, 0, NULL)
#define PAWL_BUILT_IN_double , (PAWL_F64, 0, NULL)
#define PAWL_BUILT_IN_bool , (PAWL_BOOL, 0, NULL)
#define PAWL_BUILT_IN__Bool , (PAWL_BOOL, 0, NULL)
#define PAWL_BUILT_IN_char , (PAWL_TEXT, 0, NULL)
#define PAWL_BUILT_IN_pawl_entity , (PAWL_LINK, 0, NULL)
#define PAWL_BUILT_IN_pawl_string , (PAWL_TEXT, PAWL_UNBOUNDED, NULL)
#define PAWL_BUILT_IN_pawl_bytes , (PAWL_BYTES, PAWL_UNBOUNDED, NULL)

/* A member has two or three parts, or four with its declaration. */
#define PAWL_DECLARE_(Struct, member) PAWL_BY_COUNT_(PAWL_DECLARE_, PAWL_OPEN_(member));
#define PAWL_DECLARE_2_(Type, name) Type name
#define PAWL_DECLARE_3_(Type, name, flags) Type name
#define PAWL_DECLARE_4_(Type, name, flags, declaration) declaration
#define PAWL_DEPICT_(Struct, member) PAWL_DEPICT_PARTS_(Struct, PAWL_OPEN_(member), 0, ),
#define PAWL_DEPICT_PARTS_(...) PAWL_DEPICT_MEMBER_(__VA_ARGS__)
#define PAWL_DEPICT_MEMBER_(Struct, Type, name, flags, ...) PAWL_FIELD_OF(Struct, name, Type, flags)

#define PAWL_ENUMERATOR_(Enum, value) PAWL_BY_COUNT_(PAWL_ENUMERATOR_, PAWL_BARE_(value)),
#define PAWL_ENUMERATOR_1_(name) name
#define PAWL_ENUMERATOR_2_(name, number) name = (number)
#define PAWL_NAMED_VALUE_(Enum, value) PAWL_CALL_(PAWL_NAME_AND_VALUE_, PAWL_BARE_(value), ),
#define PAWL_NAME_AND_VALUE_(name, ...) {#name, (int64_t)(name)}

#define PAWL_CALL_(macro, ...) macro(__VA_ARGS__)
#define PAWL_SPREAD_(...) __VA_ARGS__
#define PAWL_OPEN_(parts) PAWL_SPREAD_ parts
#define PAWL_SECOND_(...) PAWL_SECOND_OF_(__VA_ARGS__)
#define PAWL_SECOND_OF_(first, second, ...) second
#define PAWL_PROBE_(...) , PAWL_OPEN_
#define PAWL_BARE_(value) PAWL_SECOND_(PAWL_PROBE_ value, PAWL_SPREAD_, )(value)
#define PAWL_PASTE_(prefix, count) PAWL_PASTE_NOW_(prefix, count)
#define PAWL_PASTE_NOW_(prefix, count) prefix##count##_
#define PAWL_BY_COUNT_(prefix, ...) PAWL_PASTE_(prefix, PAWL_ARITY_(__VA_ARGS__))(__VA_ARGS__)
#define PAWL_EACH_(f, s, ...) PAWL_PASTE_(PAWL_EACH_, PAWL_ARITY_(__VA_ARGS__))(f, s, __VA_ARGS__)
#define PAWL_ARITY_(...) PAWL_PICK_(__VA_ARGS__, \
    64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, 44, 43, \
    42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, \
    20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, )
#define PAWL_PICK_( \
    m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15, m16, m17, m18, m19, m20, \
    m21, m22, m23, m24, m25, m26, m27, m28, m29, m30, m31, m32, m33, m34, m35, m36, m37, m38, \
    m39, m40, m41, m42, m43, m44, m45, m46, m47, m48, m49, m50, m51, m52, m53, m54, m55, m56, \
    m57, m58, m59, m60, m61, m62, m63, m64, count, ...) count
#define PAWL_EACH_1_(f, s, m) f(s, m)
#define PAWL_EACH_2_(f, s, m, ...) f(s, m) PAWL_EACH_1_(f, s, __VA_ARGS__)
#define PAWL_EACH_3_(f, s, m, ...) f(s, m) PAWL_EACH_2_(f, s, __VA_ARGS__)
#define PAWL_EACH_4_(f, s, m, ...) f(s, m) PAWL_EACH_3_(f, s, __VA_ARGS__)
#define PAWL_EACH_5_(f, s, m, ...) f(s, m) PAWL_EACH_4_(f, s, __VA_ARGS__)
#define PAWL_EACH_6_(f, s, m, ...) f(s, m) PAWL_EACH_5_(f, s, __VA_ARGS__)
#define PAWL_EACH_7_(f, s, m, ...) f(s, m) PAWL_EACH_6_(f, s, __VA_ARGS__)
#define PAWL_EACH_8_(f, s, m, ...) f(s, m) PAWL_EACH_7_(f, s, __VA_ARGS__)
#define PAWL_EACH_9_(f, s, m, ...) f(s, m) PAWL_EACH_8_(f, s, __VA_ARGS__)
#define PAWL_EACH_10_(f, s, m, ...) f(s, m) PAWL_EACH_9_(f, s, __VA_ARGS__)
#define PAWL_EACH_11_(f, s, m, ...) f(s, m) PAWL_EACH_10_(f, s, __VA_ARGS__)
#define PAWL_EACH_12_(f, s, m, ...) f(s, m) PAWL_EACH_11_(f, s, __VA_ARGS__)
#define PAWL_EACH_13_(f, s, m, ...) f(s, m) PAWL_EACH_12_(f, s, __VA_ARGS__)
#define PAWL_EACH_14_(f, s, m, ...) f(s, m) PAWL_EACH_13_(f, s, __VA_ARGS__)
#define PAWL_EACH_15_(f, s, m, ...) f(s, m) PAWL_EACH_14_(f, s, __VA_ARGS__)
#define PAWL_EACH_16_(f, s, m, ...) f(s, m) PAWL_EACH_15_(f, s, __VA_ARGS__)
#define PAWL_EACH_17_(f, s, m, ...) f(s, m) PAWL_EACH_16_(f, s, __VA_ARGS__)
#define PAWL_EACH_18_(f, s, m, ...) f(s, m) PAWL_EACH_17_(f, s, __VA_ARGS__)
#define PAWL_EACH_19_(f, s, m, ...) f(s, m) PAWL_EACH_18_(f, s, __VA_ARGS__)
#define PAWL_EACH_20_(f, s, m, ...) f(s, m) PAWL_EACH_19_(f, s, __VA_ARGS__)
#define PAWL_EACH_21_(f, s, m, ...) f(s, m) PAWL_EACH_20_(f, s, __VA_ARGS__)
#define PAWL_EACH_22_(f, s, m, ...) f(s, m) PAWL_EACH_21_(f, s, __VA_ARGS__)
#define PAWL_EACH_23_(f, s, m, ...) f(s, m) PAWL_EACH_22_(f, s, __VA_ARGS__)
#define PAWL_EACH_24_(f, s, m, ...) f(s, m) PAWL_EACH_23_(f, s, __VA_ARGS__)
#define PAWL_EACH_25_(f, s, m, ...) f(s, m) PAWL_EACH_24_(f, s, __VA_ARGS__)
#define PAWL_EACH_26_(f, s, m, ...) f(s, m) PAWL_EACH_25_(f, s, __VA_ARGS__)
#define PAWL_EACH_27_(f, s, m, ...) f(s, m) PAWL_EACH_26_(f, s, __VA_ARGS__)
#define PAWL_EACH_28_(f, s, m, ...) f(s, m) PAWL_EACH_27_(f, s, __VA_ARGS__)
#define PAWL_EACH_29_(f, s, m, ...) f(s, m) PAWL_EACH_28_(f, s, __VA_ARGS__)
#define PAWL_EACH_30_(f, s, m, ...) f(s, m) PAWL_EACH_29_(f, s, __VA_ARGS__)
#define PAWL_EACH_31_(f, s, m, ...) f(s, m) PAWL_EACH_30_(f, s, __VA_ARGS__)
#define PAWL_EACH_32_(f, s, m, ...) f(s, m) PAWL_EACH_31_(f, s, __VA_ARGS__)
#define PAWL_EACH_33_(f, s, m, ...) f(s, m) PAWL_EACH_32_(f, s, __VA_ARGS__)
#define PAWL_EACH_34_(f, s, m, ...) f(s, m) PAWL_EACH_33_(f, s, __VA_ARGS__)
#define PAWL_EACH_35_(f, s, m, ...) f(s, m) PAWL_EACH_34_(f, s, __VA_ARGS__)
#define PAWL_EACH_36_(f, s, m, ...) f(s, m) PAWL_EACH_35_(f, s, __VA_ARGS__)
#define PAWL_EACH_37_(f, s, m, ...) f(s, m) PAWL_EACH_36_(f, s, __VA_ARGS__)
#define PAWL_EACH_38_(f, s, m, ...) f(s, m) PAWL_EACH_37_(f, s, __VA_ARGS__)
#define PAWL_EACH_39_(f, s, m, ...) f(s, m) PAWL_EACH_38_(f, s, __VA_ARGS__)
#define PAWL_EACH_40_(f, s, m, ...) f(s, m) PAWL_EACH_39_(f, s, __VA_ARGS__)
#define PAWL_EACH_41_(f, s, m, ...) f(s, m) PAWL_EACH_40_(f, s, __VA_ARGS__)
#define PAWL_EACH_42_(f, s, m, ...) f(s, m) PAWL_EACH_41_(f, s, __VA_ARGS__)
#define PAWL_EACH_43_(f, s, m, ...) f(s, m) PAWL_EACH_42_(f, s, __VA_ARGS__)
#define PAWL_EACH_44_(f, s, m, ...) f(s, m) PAWL_EACH_43_(f, s, __VA_ARGS__)
#define PAWL_EACH_45_(f, s, m, ...) f(s, m) PAWL_EACH_44_(f, s, __VA_ARGS__)
#define PAWL_EACH_46_(f, s, m, ...) f(s, m) PAWL_EACH_45_(f, s, __VA_ARGS__)
#define PAWL_EACH_47_(f, s, m, ...) f(s, m) PAWL_EACH_46_(f, s, __VA_ARGS__)
#define PAWL_EACH_48_(f, s, m, ...) f(s, m) PAWL_EACH_47_(f, s, __VA_ARGS__)
#define PAWL_EACH_49_(f, s, m, ...) f(s, m) PAWL_EACH_48_(f, s, __VA_ARGS__)
#define PAWL_EACH_50_(f, s, m, ...) f(s, m) PAWL_EACH_49_(f, s, __VA_ARGS__)
#define PAWL_EACH_51_(f, s, m, ...) f(s, m) PAWL_EACH_50_(f, s, __VA_ARGS__)
#define PAWL_EACH_52_(f, s, m, ...) f(s, m) PAWL_EACH_51_(f, s, __VA_ARGS__)
#define PAWL_EACH_53_(f, s, m, ...) f(s, m) PAWL_EACH_52_(f, s, __VA_ARGS__)
#define PAWL_EACH_54_(f, s, m, ...) f(s, m) PAWL_EACH_53_(f, s, __VA_ARGS__)
#define PAWL_EACH_55_(f, s, m, ...) f(s, m) PAWL_EACH_54_(f, s, __VA_ARGS__)
#define PAWL_EACH_56_(f, s, m, ...) f(s, m) PAWL_EACH_55_(f, s, __VA_ARGS__)
#define PAWL_EACH_57_(f, s, m, ...) f(s, m) PAWL_EACH_56_(f, s, __VA_ARGS__)
#define PAWL_EACH_58_(f, s, m, ...) f(s, m) PAWL_EACH_57_(f, s, __VA_ARGS__)
#define PAWL_EACH_59_(f, s, m, ...) f(s, m) PAWL_EACH_58_(f, s, __VA_ARGS__)
#define PAWL_EACH_60_(f, s, m, ...) f(s, m) PAWL_EACH_59_(f, s, __VA_ARGS__)
#define PAWL_EACH_61_(f, s, m, ...) f(s, m) PAWL_EACH_60_(f, s, __VA_ARGS__)
#define PAWL_EACH_62_(f, s, m, ...) f(s, m) PAWL_EACH_61_(f, s, __VA_ARGS__)
#define PAWL_EACH_63_(f, s, m, ...) f(s, m) PAWL_EACH_62_(f, s, __VA_ARGS__)
#define PAWL_EACH_64_(f, s, m, ...) f(s, m) PAWL_EACH_63_(f, s, __VA_ARGS__)

/* clang-format on */

#endif
