# The programs: twinsm and twinsmctl, and the I/O that they put around the core.
find_package(Threads REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(IO REQUIRED IMPORTED_TARGET libuv>=1.42 libibumad libibverbs gnutls sqlite3
                  libsystemd libmicrohttpd)

file(GLOB_RECURSE io_sources CONFIGURE_DEPENDS ../sm/io/*.c ../replication/io/*.c daemon/*.c)
list(FILTER io_sources EXCLUDE REGEX "/main\\.c$")
add_library(twinsm_io STATIC ${io_sources})
target_link_libraries(twinsm_io PUBLIC twinsm_core PkgConfig::IO PkgConfig::JANSSON
                                       Threads::Threads)

# The assembler copies the status page into the program. Link-time optimization would drop its path.
file(GLOB page_files CONFIGURE_DEPENDS daemon/http/page.*)
set_source_files_properties(daemon/http/pages.c PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_OPTIONS "-fno-lto;-Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/daemon/http")

add_executable(twinsm daemon/main.c)
target_link_libraries(twinsm PRIVATE twinsm_io)

file(GLOB ctl_sources CONFIGURE_DEPENDS ctl/*.c)
add_executable(twinsmctl ${ctl_sources} daemon/dump_file.c daemon/text_file.c
                         ../replication/io/pair_key.c)
target_link_libraries(twinsmctl PRIVATE twinsm_core PkgConfig::JANSSON)

set_target_properties(twinsm twinsmctl PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
