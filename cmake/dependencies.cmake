# Dependencies are the distribution's packages. The installed CMake package includes this file too.

# Defines pawl::<library>. If it is missing, SKIPS names what to go without; with no SKIPS, the
# reason is added to pawl_missing.
function(pawl_find library header package)
  if(TARGET pawl::${library})
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 3 find "" SKIPS "")
  string(TOUPPER "PAWL_${library}" cached)
  find_library(${cached}_LIBRARY ${library})
  find_path(${cached}_INCLUDE_DIR ${header})
  mark_as_advanced(${cached}_LIBRARY ${cached}_INCLUDE_DIR)

  set(reason "${library} is missing (Debian, Ubuntu: ${package})")
  if(${cached}_LIBRARY AND ${cached}_INCLUDE_DIR)
    add_library(pawl::${library} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(pawl::${library} PROPERTIES
      IMPORTED_LOCATION "${${cached}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${${cached}_INCLUDE_DIR}")
  elseif(find_SKIPS)
    message(NOTICE "Not building ${find_SKIPS}: ${reason}")
  else()
    set(pawl_missing "${pawl_missing}Pawl cannot be used: ${reason}.\n" PARENT_SCOPE)
  endif()
endfunction()

set(pawl_missing "")
pawl_find(lmdb lmdb.h liblmdb-dev)
pawl_find(uring liburing.h liburing-dev)
pawl_find(xxhash xxhash.h libxxhash-dev)
pawl_find(lz4 lz4.h liblz4-dev)
pawl_find(utf8proc utf8proc.h libutf8proc-dev)
