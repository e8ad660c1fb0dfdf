# Every fuzz_*.c is one program. With PAWL_FUZZ it is a libFuzzer fuzzer; otherwise it is a CTest
# test that replays its folder of corpus/.

if(PAWL_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang" OR NOT PAWL_SANITIZE STREQUAL "address"
     OR NOT TARGET pawl_table)
    message(FATAL_ERROR "PAWL_FUZZ needs clang, PAWL_SANITIZE=address and libcsv; use ./dev fuzz")
  endif()
  # Only the code under test steers the fuzzer.
  set(coverage -fsanitize=fuzzer-no-link)
  target_compile_options(pawl_objects PRIVATE ${coverage})
  # Tracing comparisons finds a decoder's constants, and only slows the loops over rows.
  set(row_sources ${pawl_sources})
  list(FILTER row_sources INCLUDE REGEX "/(db|index)/[a-z_]+\\.c$|/loader\\.c$")
  list(FILTER row_sources EXCLUDE REGEX "/(schema[a-z_]*|names|commands)\\.c$")
  set_source_files_properties(${row_sources} TARGET_DIRECTORY pawl_objects
    PROPERTIES COMPILE_OPTIONS -fno-sanitize-coverage=trace-cmp)
endif()

add_library(pawl_fuzz_support STATIC calls.c files.c input.c systems.c world.c)
add_library(pawl_fuzz_entry OBJECT harness.c)
if(NOT PAWL_FUZZ)
  target_sources(pawl_fuzz_entry PRIVATE replay.c)
endif()
target_link_libraries(pawl_fuzz_support PUBLIC pawl_internal)
target_link_libraries(pawl_fuzz_entry PUBLIC pawl_fuzz_support)

file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz_*.c)
if(NOT TARGET pawl_table)
  list(FILTER fuzz_sources EXCLUDE REGEX "fuzz_trace\\.c$")
endif()
foreach(source IN LISTS fuzz_sources)
  get_filename_component(program "${source}" NAME_WE)
  add_executable(${program} "${source}")
  target_link_libraries(${program} PRIVATE pawl_fuzz_entry)
  if(PAWL_FUZZ)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    string(REPLACE "fuzz_" "${CMAKE_CURRENT_SOURCE_DIR}/corpus/" corpus ${program})
    add_test(NAME ${program} COMMAND ${program} "${corpus}")
    set_tests_properties(${program} PROPERTIES TIMEOUT 120)
  endif()
endforeach()

if(TARGET fuzz_trace)
  target_compile_options(pawl_table PRIVATE ${coverage})
  target_link_options(pawl_table INTERFACE ${coverage})
  target_sources(fuzz_trace PRIVATE tables.c)
  target_link_libraries(fuzz_trace PRIVATE pawl_table)
endif()
