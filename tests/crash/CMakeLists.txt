# pawl-crash, and the seeded slices of it that every test run takes.

file(GLOB crash_sources CONFIGURE_DEPENDS *.c)
add_executable(pawl-crash ${crash_sources})
target_link_libraries(pawl-crash PRIVATE ${test_libraries})
target_link_options(pawl-crash PRIVATE
  LINKER:--wrap=fsync,--wrap=fdatasync,--wrap=io_uring_submit_and_wait)

# The mode's first seed, and how many it runs: as a rule, and under the slow thread sanitizer.
function(pawl_add_crash_slice mode first seeds sanitized_seeds)
  if(PAWL_SANITIZE STREQUAL "thread")
    set(seeds ${sanitized_seeds})
  endif()
  add_test(NAME crash_${mode}_${first} COMMAND pawl-crash ${mode} --seed ${first} --seeds ${seeds})
  set_tests_properties(crash_${mode}_${first} PROPERTIES TIMEOUT ${PAWL_TEST_TIMEOUT_S})
endfunction()

pawl_add_crash_slice(power 1 40 8)
pawl_add_crash_slice(points 8 8 2)
pawl_add_crash_slice(points 16 8 2)
pawl_add_crash_slice(kills 1 2 1)
pawl_add_crash_slice(full 0 32 8)
pawl_add_crash_slice(market 1 24 8)
pawl_add_crash_slice(camp 1 24 4)
pawl_add_crash_slice(editions 0 8 2)
pawl_add_crash_slice(stall 1 4 2)
pawl_add_crash_slice(syncs 1 1 1)
