# The tests here need a guest, so tests/run starts them, and ctest does not.
add_executable(firmware adapter.c firmware.c sa_counts.c)
target_link_libraries(firmware PRIVATE simulator)
