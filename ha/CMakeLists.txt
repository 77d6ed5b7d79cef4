# The programs: twinsm and twinsmctl, and the I/O that they put around the core.
