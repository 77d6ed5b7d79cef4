cmake_minimum_required(VERSION 3.20)
project(twinsm VERSION 0.1.0 LANGUAGES C)

option(TWINSM_TESTS "Build the tests" OFF)
# Off for packagers, whose compiler may have warnings that ours lacks.
option(TWINSM_WERROR "Treat warnings as errors" ${TWINSM_TESTS})
set(TWINSM_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Assertions stay on: a twin that has broken an invariant should die, so that the other takes over.
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

# An SMP passes through many small functions in many files. With LTO the tests would link slowly.
if(NOT TWINSM_TESTS AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE TWINSM_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes)
if(TWINSM_WERROR)
  add_compile_options(-Werror)
endif()
if(TWINSM_SANITIZE)
  add_compile_options(-fsanitize=${TWINSM_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TWINSM_SANITIZE})
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.68)
# RHEL 9's. GLib then warns of what it added later, and not of what it deprecated later.
add_compile_definitions(GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68
                        GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)

add_subdirectory(proto)

# The core is all that lies outside io/, daemon/ and ctl/. It links no library that does I/O.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS sm/*.c replication/*.c ha/*.c)
list(FILTER core_sources EXCLUDE REGEX "/(sm/io|replication/io|ha/daemon|ha/ctl)/")
add_library(twinsm_core STATIC ${core_sources})
target_include_directories(twinsm_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(twinsm_core PUBLIC twinsm_proto PkgConfig::GLIB)

add_subdirectory(ha)
add_subdirectory(deploy)

if(TWINSM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
