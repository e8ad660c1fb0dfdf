# The library's objects are linked into one, whose hidden names are then made local:
#
#   pawl_objects --partial link--> pawl_whole.o --localise--> pawl.o --> pawl, pawl_shared
#
# Internal names have no prefix. Localising them keeps them from colliding with an application's
# names in a static link, where hidden visibility alone would not.
#
# The tests, the crash suite and the fuzzers link pawl_internal instead: the same sources, compiled
# as pawl_checked_objects with their assertions on, and with their names left visible. A build with
# a sanitizer or PAWL_ASSERTIONS has them on everywhere, and so compiles the sources only once.

if(pawl_missing)
  message(FATAL_ERROR "${pawl_missing}")
endif()
set(pawl_dependencies pawl::lmdb pawl::uring pawl::xxhash pawl::lz4 pawl::utf8proc pthread m)

set(pawl_sources "")
foreach(layer os wal index db recovery ecs)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${layer}/*.c")
  list(APPEND pawl_sources ${layer_sources})
endforeach()

# What code needs in order to include the private headers.
add_library(pawl_private INTERFACE)
target_include_directories(pawl_private INTERFACE
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}")
target_compile_definitions(pawl_private INTERFACE _GNU_SOURCE)
target_link_libraries(pawl_private INTERFACE ${pawl_dependencies})

if(CMAKE_CONFIGURATION_TYPES)
  set(config_suffix "-$<CONFIG>")
else()
  set(config_suffix "")
endif()
separate_arguments(partial_link_options UNIX_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER partial_link_options EXCLUDE REGEX "^-fsanitize|^--coverage|^-fprofile")

# Compiles the sources as the target NAME_objects. The target NAME_partial_link links them, with any
# further options, into the files ${NAME_whole} and ${NAME_localised}.
function(pawl_compile_sources name)
  add_library(${name}_objects OBJECT EXCLUDE_FROM_ALL ${pawl_sources})
  target_link_libraries(${name}_objects PUBLIC pawl_private)
  target_compile_options(${name}_objects PRIVATE -fno-semantic-interposition)
  set_target_properties(${name}_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION OFF)

  set(whole "${PROJECT_BINARY_DIR}/${name}_whole${config_suffix}.o")
  set(localised "${PROJECT_BINARY_DIR}/${name}${config_suffix}.o")
  add_custom_command(
    OUTPUT "${whole}" "${localised}"
    COMMAND "${CMAKE_C_COMPILER}" -r -nostdlib ${partial_link_options} ${ARGN}
            "$<TARGET_OBJECTS:${name}_objects>" -o "${whole}"
    COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${whole}" "${localised}"
    DEPENDS ${name}_objects "$<TARGET_OBJECTS:${name}_objects>"
    COMMENT "Linking ${name} into one object"
    COMMAND_EXPAND_LISTS VERBATIM)
  # One owner for the command, or parallel make would run it once for each library.
  add_custom_target(${name}_partial_link DEPENDS "${whole}" "${localised}")
  set(${name}_whole "${whole}" PARENT_SCOPE)
  set(${name}_localised "${localised}" PARENT_SCOPE)
endfunction()

if(PAWL_LTO AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_BUILD_TYPE STREQUAL "Release"
   AND NOT PAWL_SANITIZE)
  # The partial link emits machine code, so the application needs neither LTO nor the same compiler.
  pawl_compile_sources(pawl -O3 -fPIC -flto=auto -flinker-output=nolto-rel)
  target_compile_options(pawl_objects PRIVATE -flto)
else()
  pawl_compile_sources(pawl)
endif()

if(PAWL_SANITIZE OR PAWL_ASSERTIONS)
  set(asserting pawl)
else()
  set(asserting pawl_checked)
  pawl_compile_sources(pawl_checked)
  target_compile_options(pawl_checked_objects PRIVATE $<$<CONFIG:Release>:-O2>)
  # clang-tidy checks each file once, with its assertions.
  set_target_properties(pawl_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
target_compile_definitions(${asserting}_objects PRIVATE PAWL_ASSERTIONS)

add_library(pawl STATIC "${pawl_localised}")
add_library(pawl_shared SHARED "${pawl_localised}")
add_library(pawl_internal STATIC EXCLUDE_FROM_ALL "${${asserting}_whole}")
add_dependencies(pawl pawl_partial_link)
add_dependencies(pawl_shared pawl_partial_link)
add_dependencies(pawl_internal ${asserting}_partial_link)
add_library(pawl::pawl ALIAS pawl)
add_library(pawl::shared ALIAS pawl_shared)

foreach(library pawl pawl_shared pawl_internal)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_link_libraries(${library} PRIVATE ${pawl_dependencies})
  target_link_options(${library} INTERFACE ${pawl_sanitizer_options})
endforeach()
target_link_libraries(pawl_internal INTERFACE pawl_private)
target_compile_definitions(pawl_internal INTERFACE PAWL_ASSERTIONS)

# Structs may grow in any minor release. The soname then changes, so that a program that was built
# against the old structs fails to load rather than misreads them.
set_target_properties(pawl_shared PROPERTIES
  OUTPUT_NAME pawl
  EXPORT_NAME shared
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
if(NOT PAWL_SANITIZE)
  target_link_options(pawl_shared PRIVATE LINKER:--no-undefined)
endif()
