# What `cmake --install` puts in place. It writes nothing in /etc, and starts nothing.
include(GNUInstallDirs)
find_program(HELP2MAN help2man REQUIRED)

install(TARGETS twinsm DESTINATION ${CMAKE_INSTALL_SBINDIR})
install(TARGETS twinsmctl)

# A man page is the program's --help, and the sections in man/.
foreach(program twinsm twinsmctl)
  set(sections ${CMAKE_CURRENT_SOURCE_DIR}/man/${program}.h2m)
  add_custom_command(
    OUTPUT ${program}.8
    COMMAND ${CMAKE_COMMAND} -E env PROGRAM=$<TARGET_FILE:${program}>
            ${HELP2MAN} --section=8 --no-info --include=${sections} --output=${program}.8
            ${CMAKE_CURRENT_SOURCE_DIR}/man/help
    DEPENDS ${program} ${sections})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
  install(FILES completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
add_custom_target(man_pages ALL DEPENDS twinsm.8 twinsmctl.8)

install(CODE "set(bin \"${CMAKE_INSTALL_BINDIR}\")
              set(sbin \"${CMAKE_INSTALL_SBINDIR}\")
              set(staging \"${CMAKE_CURRENT_BINARY_DIR}\")")
install(SCRIPT systemd/install.cmake)
install(FILES systemd/sysusers.conf RENAME twinsm.conf DESTINATION lib/sysusers.d)

install(FILES twinsm.conf monitoring/alerts.yml monitoring/dashboard.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/twinsm)
install(DIRECTORY ../docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
