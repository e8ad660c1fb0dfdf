# `cmake --build build --target formats` writes the worlds of today's format again.

add_executable(pawl-write-formats write.c)
target_link_libraries(pawl-write-formats PRIVATE ${test_libraries})
add_custom_target(formats COMMAND pawl-write-formats "${CMAKE_CURRENT_SOURCE_DIR}")
