# Dependencies are the distribution's packages.

# Defines pawl::<library>. If it is missing, that is an error, unless SKIPS names what to go without.
function(pawl_find library header package)
  cmake_parse_arguments(PARSE_ARGV 3 find "" SKIPS "")
  string(TOUPPER "PAWL_${library}" cached)
  find_library(${cached}_LIBRARY ${library})
  find_path(${cached}_INCLUDE_DIR ${header})
  mark_as_advanced(${cached}_LIBRARY ${cached}_INCLUDE_DIR)

  if(${cached}_LIBRARY AND ${cached}_INCLUDE_DIR)
    add_library(pawl::${library} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(pawl::${library} PROPERTIES
      IMPORTED_LOCATION "${${cached}_LIBRARY}"
      INTERFACE_INCLUDE_DIRECTORIES "${${cached}_INCLUDE_DIR}")
  elseif(find_SKIPS)
    message(NOTICE "Not building ${find_SKIPS}: ${library} is missing (Debian, Ubuntu: ${package})")
  else()
    message(FATAL_ERROR "Pawl needs ${library}. On Debian or Ubuntu, install ${package}.")
  endif()
endfunction()

find_package(Threads REQUIRED)
pawl_find(lmdb lmdb.h liblmdb-dev)
pawl_find(uring liburing.h liburing-dev)
pawl_find(xxhash xxhash.h libxxhash-dev)

set(pawl_dependencies pawl::lmdb pawl::uring pawl::xxhash Threads::Threads m)
