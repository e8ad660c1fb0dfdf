# One target, so that the baselines' loops are compiled like the systems that Pawl runs.
file(GLOB bench_sources CONFIGURE_DEPENDS *.c)
list(FILTER bench_sources EXCLUDE REGEX "/transfers\\.c$")
add_executable(pawl-bench ${bench_sources})
target_compile_definitions(pawl-bench PRIVATE _GNU_SOURCE)
target_link_libraries(pawl-bench PRIVATE pawl pawl::lmdb pawl::sqlite3 pawl::uring m)

if(TARGET pawl_server)
  target_sources(pawl-bench PRIVATE transfers.c)
  target_compile_definitions(pawl-bench PRIVATE HAS_SERVER)
  target_link_libraries(pawl-bench PRIVATE pawl_server pawl_client)
endif()

# Without EnTT, the rows that compare with it show Pawl alone.
find_path(PAWL_ENTT_INCLUDE entt/entity/registry.hpp HINTS "${PROJECT_SOURCE_DIR}/build/entt/include")
if(PAWL_ENTT_INCLUDE)
  enable_language(CXX)
  target_sources(pawl-bench PRIVATE peer_entt.cpp)
  set_target_properties(pawl-bench PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_compile_definitions(pawl-bench PRIVATE HAS_ENTT)
  target_include_directories(pawl-bench SYSTEM PRIVATE "${PAWL_ENTT_INCLUDE}")
endif()
