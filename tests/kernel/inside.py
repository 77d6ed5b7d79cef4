"""What the guest runs: the tests named, and then the line for which guest.py waits."""
import os
import signal
import sys
import unittest

from tests.kernel.guest import VERDICT

if __name__ == "__main__":
    print(f"Linux {os.uname().release}", flush=True)
    tests = unittest.defaultTestLoader.loadTestsFromNames(
        [f"tests.kernel.{name}" for name in sys.argv[1:]])
    result = unittest.TextTestRunner(verbosity=2, buffer=True).run(tests)
    print(f"{VERDICT}{int(not (result.testsRun and result.wasSuccessful()))}", flush=True)
    signal.pause()  # the kernel panics if PID 1 ends
