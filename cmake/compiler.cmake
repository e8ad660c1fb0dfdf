# Settings for every target of the project. None of them reaches a parent project.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

  find_program(PAWL_CCACHE ccache)
  if(PAWL_CCACHE AND NOT DEFINED CMAKE_C_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER "${PAWL_CCACHE}")
  endif()
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# Every floating-point operation is rounded by itself, in the order written, so that all processors
# agree. Compilers otherwise fuse a multiplication and an addition where they can, as on arm64.
add_compile_options(-fno-fast-math -ffp-contract=off)

set(pawl_strict_options -Wall -Wextra -Wconversion -Werror)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 11)
  # GCC 10 also warns of the members that a designated initialiser leaves zero.
  list(APPEND pawl_strict_options -Wno-missing-field-initializers)
endif()
if(PAWL_STRICT)
  add_compile_options(${pawl_strict_options})
endif()

if(PAWL_SANITIZE STREQUAL "address")
  set(pawl_sanitizer_options -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(PAWL_SANITIZE STREQUAL "thread")
  set(pawl_sanitizer_options -fsanitize=thread)
elseif(PAWL_SANITIZE)
  message(FATAL_ERROR "PAWL_SANITIZE is \"${PAWL_SANITIZE}\"; use address, thread or nothing")
endif()
if(PAWL_SANITIZE)
  # -O1 builds several times faster than -O3, and keeps the reports' stacks readable.
  add_compile_options(${pawl_sanitizer_options} -O1 -g -fno-omit-frame-pointer)
  # The reports need lines, not the places of variables, which take GCC a fifth of its time.
  add_compile_options($<$<AND:$<C_COMPILER_ID:GNU>,$<NOT:$<CONFIG:Debug>>>:-fno-var-tracking>)
  add_link_options(${pawl_sanitizer_options})
endif()
