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

# Adds to pawl_missing unless the version of a library that was found is at least FROM, and below
# BELOW if that is given. MACROS are the header's names for the version's parts.
function(pawl_require_version library header)
  cmake_parse_arguments(PARSE_ARGV 2 wanted "" "FROM;BELOW;BECAUSE" MACROS)
  string(TOUPPER "PAWL_${library}" cached)
  if(NOT TARGET pawl::${library} OR NOT ${cached}_INCLUDE_DIR)
    return()
  endif()
  set(path "${${cached}_INCLUDE_DIR}/${header}")
  set(parts "")
  foreach(macro IN LISTS wanted_MACROS)
    set(pattern "^#[ \t]*define[ \t]+${macro}[ \t]+([0-9]+)")
    file(STRINGS "${path}" line REGEX "${pattern}" LIMIT_COUNT 1)
    if(line MATCHES "${pattern}")
      list(APPEND parts ${CMAKE_MATCH_1})
    endif()
  endforeach()
  list(JOIN parts . version)
  if(version STREQUAL "")
    set(reason "${path} states no version")
  elseif(version VERSION_LESS wanted_FROM
         OR (wanted_BELOW AND version VERSION_GREATER_EQUAL wanted_BELOW))
    set(reason "${path} is of version ${version}")
  else()
    return()
  endif()
  string(APPEND pawl_missing "Pawl cannot be used: it needs ${wanted_BECAUSE}, but ${reason}. "
    "To use another copy, set ${cached}_INCLUDE_DIR and ${cached}_LIBRARY.\n")
  set(pawl_missing "${pawl_missing}" PARENT_SCOPE)
endfunction()

set(pawl_missing "")
pawl_find(lmdb lmdb.h liblmdb-dev)
pawl_find(uring liburing.h liburing-dev)
pawl_find(xxhash xxhash.h libxxhash-dev)
pawl_find(lz4 lz4.h liblz4-dev)
pawl_find(utf8proc utf8proc.h libutf8proc-dev)

# The previews of LMDB 1.0 call themselves 0.9.90.
pawl_require_version(lmdb lmdb.h FROM 0.9 BELOW 0.9.90
  MACROS MDB_VERSION_MAJOR MDB_VERSION_MINOR MDB_VERSION_PATCH
  BECAUSE "LMDB 0.9 (1.0 and its previews have another file format)")
pawl_require_version(xxhash xxhash.h FROM 0.8.0
  MACROS XXH_VERSION_MAJOR XXH_VERSION_MINOR XXH_VERSION_RELEASE
  BECAUSE "xxHash 0.8.0 or later (earlier versions compute other checksums)")
