# The library is compiled once:
#
#   pawl_objects --partial link--> pawl_whole.o --> pawl_internal, for the tests
#                                       |
#                                  localise hidden names --> pawl.o --> pawl, pawl_shared
#
# Internal names have no prefix. Localising them keeps them from colliding with an application's
# names in a static link, where hidden visibility alone would not.

if(pawl_missing)
  message(FATAL_ERROR "${pawl_missing}")
endif()
set(pawl_dependencies pawl::lmdb pawl::uring pawl::xxhash pawl::utf8proc pthread m)

set(pawl_sources "")
foreach(layer os wal index db recovery ecs)
  file(GLOB layer_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${layer}/*.c")
  list(APPEND pawl_sources ${layer_sources})
endforeach()

# What code needs in order to include the private headers.
add_library(pawl_private INTERFACE)
target_include_directories(pawl_private INTERFACE
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}")
target_compile_definitions(pawl_private INTERFACE _GNU_SOURCE)
target_link_libraries(pawl_private INTERFACE ${pawl_dependencies})

add_library(pawl_objects OBJECT ${pawl_sources})
target_link_libraries(pawl_objects PUBLIC pawl_private)
target_compile_options(pawl_objects PRIVATE -fno-semantic-interposition)
set_target_properties(pawl_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden
  INTERPROCEDURAL_OPTIMIZATION OFF)

separate_arguments(partial_link_options UNIX_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER partial_link_options EXCLUDE REGEX "^-fsanitize|^--coverage|^-fprofile")
if(PAWL_LTO AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_BUILD_TYPE STREQUAL "Release"
   AND NOT PAWL_SANITIZE)
  # The partial link emits machine code, so the application needs neither LTO nor the same compiler.
  target_compile_options(pawl_objects PRIVATE -flto)
  list(APPEND partial_link_options -O3 -fPIC -flto=auto -flinker-output=nolto-rel)
endif()

if(CMAKE_CONFIGURATION_TYPES)
  set(config_suffix "-$<CONFIG>")
else()
  set(config_suffix "")
endif()
set(whole_object "${PROJECT_BINARY_DIR}/pawl_whole${config_suffix}.o")
set(public_object "${PROJECT_BINARY_DIR}/pawl${config_suffix}.o")
add_custom_command(
  OUTPUT "${whole_object}" "${public_object}"
  COMMAND "${CMAKE_C_COMPILER}" -r -nostdlib ${partial_link_options}
          "$<TARGET_OBJECTS:pawl_objects>" -o "${whole_object}"
  COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${whole_object}" "${public_object}"
  DEPENDS pawl_objects "$<TARGET_OBJECTS:pawl_objects>"
  COMMENT "Linking the library into one object"
  COMMAND_EXPAND_LISTS VERBATIM)
# One owner for the command, or parallel make would run it once for each library.
add_custom_target(pawl_partial_link DEPENDS "${whole_object}" "${public_object}")

add_library(pawl STATIC "${public_object}")
add_library(pawl_shared SHARED "${public_object}")
add_library(pawl_internal STATIC EXCLUDE_FROM_ALL "${whole_object}")
add_library(pawl::pawl ALIAS pawl)
add_library(pawl::shared ALIAS pawl_shared)

foreach(library pawl pawl_shared pawl_internal)
  add_dependencies(${library} pawl_partial_link)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_link_libraries(${library} PRIVATE ${pawl_dependencies})
  target_link_options(${library} INTERFACE ${pawl_sanitizer_options})
endforeach()
target_link_libraries(pawl_internal INTERFACE pawl_private)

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
