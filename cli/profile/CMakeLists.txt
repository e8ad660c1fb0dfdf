# The page's files become C strings, so that the program needs nothing beside it.
set(parts "")
foreach(kind html css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.${kind})
  file(READ page.${kind} digits HEX)
  string(REGEX REPLACE ".." "'\\\\x\\0'," bytes "${digits}")
  string(APPEND parts "static const char page_${kind}[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT page_parts.h CONTENT "@parts@" @ONLY)

target_include_directories(pawl-cli PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_sources(pawl-cli PRIVATE page.c perfetto.c profile.c slowest.c summary.c walk.c)
