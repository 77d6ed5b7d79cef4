# Runs at install time, since only then is the prefix known: `cmake --install` takes --prefix.
function(install_unit unit config state socket)
  cmake_path(ABSOLUTE_PATH bin BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH sbin BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/twinsm.service.in ${staging}/${unit} @ONLY)
  file(INSTALL ${staging}/${unit} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/systemd/system)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

# A manager and its observer share their files, so the one replaces the other. Only the manager
# stops OpenSM.
function(install_units at instance)
  set(what "subnet manager")
  set(displaced "opensm.service opensmd.service twinsm-observer${instance}.service")
  set(nice -10)
  set(oom -900)
  install_unit(twinsm${at}.service ${ARGN})
  set(what "fabric observer")
  set(displaced "")
  set(flags " --observe_only")
  set(nice 0)
  set(oom 0)
  install_unit(twinsm-observer${at}.service ${ARGN})
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

install_units("" "" /etc/twinsm/twinsm.conf twinsm /run/twinsm/twinsm.sock)
install_units(@ @%i /etc/twinsm/%i.conf twinsm/%i /run/twinsm/%i.sock)
