"""Runs tests in a guest whose PID 1 is systemd: python3 -m tests.kernel.systemd_guest TEST..."""
import sys
from pathlib import Path

from tests.kernel.guest import RUN_TESTS, boot

UNITS = "etc/systemd/system"
# Empty units are masked. This machine's udev rules could load modules and rename interfaces.
MASKED = ["systemd-udevd.service", "systemd-udev-trigger.service", "systemd-modules-load.service",
          "systemd-firstboot.service", "proc-sys-fs-binfmt_misc.automount"]


def files(tests: list[str]) -> dict[str, str]:
    return {f"{UNITS}/{unit}": "" for unit in MASKED} | {
        "etc/machine-id": f"{1:032}\n",
        "etc/os-release": Path("/etc/os-release").read_text(),
        # The guest has this machine's /usr, so dpkg checks dependencies against what is there.
        "var/lib/dpkg/status": Path("/var/lib/dpkg/status").read_text(),
        "var/lib/dpkg/info/format": "1\n",
        f"{UNITS}/default.target": "[Unit]\nWants=tests.service\n",
        f"{UNITS}/tests.service": f"""[Unit]
            FailureAction=poweroff-immediate
            [Service]
            Environment=PYTHONPATH=/checkout
            ExecStart={" ".join(RUN_TESTS + tests)}
            StandardOutput=tty
            """}


if __name__ == "__main__":
    sys.exit(boot(["/usr/lib/systemd/systemd"], files(sys.argv[1:])))
