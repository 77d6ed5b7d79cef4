# Runs at install time, since only then is the prefix known: `cmake --install` takes --prefix.
function(install_unit unit config state socket)
  cmake_path(ABSOLUTE_PATH bin BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH sbin BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/twinsm.service.in ${staging}/${unit} @ONLY)
  file(INSTALL ${staging}/${unit} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/systemd/system)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

install_unit(twinsm.service /etc/twinsm/twinsm.conf twinsm /run/twinsm/twinsm.sock)
install_unit(twinsm@.service /etc/twinsm/%i.conf twinsm/%i /run/twinsm/%i.sock)
