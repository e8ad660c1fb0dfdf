# One target, so that the baselines' loops are compiled like the systems that Pawl runs.
file(GLOB bench_sources CONFIGURE_DEPENDS *.c)
add_executable(pawl-bench ${bench_sources})
target_compile_definitions(pawl-bench PRIVATE _GNU_SOURCE)
target_link_libraries(pawl-bench PRIVATE pawl pawl::lmdb pawl::sqlite3 pawl::uring)
