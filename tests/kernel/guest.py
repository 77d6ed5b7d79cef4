"""Runs tests under Debian's kernel, in QEMU: python3 -m tests.kernel.guest test_ipoib[.CLASS]..."""
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.system.fabric import BUILD, ROOT, UNPACKED

HERE = Path(__file__).parent
# In the order of loading.
MODULES = "netfs 9pnet 9pnet_virtio 9p overlay ib_core ib_cm ib_umad ib_uverbs ib_ipoib".split()
ACCOUNTS = {"etc/passwd": "root:x:0:0::/:/bin/sh\n", "etc/group": "root:x:0:\n"}
RUN_TESTS = ["/usr/bin/python3", "-m", "tests.kernel.inside"]
# tests.kernel.inside ends with this, and its status.
VERDICT = "guest status: "
TIME_LIMIT_S = 3600


def release() -> str:
    return max(UNPACKED.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")


def build_adapter() -> Path:
    folder = BUILD / "tests/kernel/module"
    headers = UNPACKED / f"usr/src/linux-headers-{release()}"
    # The Makefile beside the headers looks for this one under /usr/src.
    makefile = Path(str(headers).removesuffix("amd64") + "common/Makefile")
    shutil.copytree(HERE / "module", folder, dirs_exist_ok=True)
    subprocess.run(["make", "--silent", "-C", headers, "-f", makefile, f"M={folder}", "W=1",
                    "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"], check=True)
    return folder / "sim_hca.ko"


def write_initramfs(folder: Path, files: dict[str, str]) -> Path:
    tree, busybox = folder / "tree", UNPACKED / "bin/busybox"
    for name in ("bin", "modules", "proc"):
        (tree / name).mkdir(parents=True)
    shutil.copy(busybox, tree)
    shutil.copy(HERE / "init", tree)
    for number, name in enumerate(MODULES):
        packed = next((UNPACKED / "lib/modules" / release()).rglob(f"{name}.ko.xz"))
        (tree / f"modules/{number:02}-{name}.ko").write_bytes(lzma.decompress(packed.read_bytes()))
    shutil.copy(build_adapter(), tree / "modules")
    for name, text in (ACCOUNTS | files).items():
        (tree / "skeleton" / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / "skeleton" / name).write_text(text)
    subprocess.run([busybox, "cpio", "-o", "-H", "newc", "-F", folder / "initramfs"], cwd=tree,
                   input="\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*"))),
                   text=True, check=True, capture_output=True)
    return folder / "initramfs"


def share(tag: str, path: Path) -> list[str]:
    return ["-virtfs",
            f"local,mount_tag={tag},path={path},readonly=on,security_model=none,multidevs=remap"]


def boot(init: list[str], files: dict[str, str] = {}) -> int:
    """Runs `init` as PID 1, in a root with those files. Prints its console, up to the verdict.

    `init` may be systemd, with a unit among the files that runs RUN_TESTS on /dev/ttyS0.
    """
    with tempfile.TemporaryDirectory(prefix="twinsm-") as folder:
        command: list[str | Path] = [
            "setpriv", "--pdeathsig", "TERM", "timeout", "--foreground", str(TIME_LIMIT_S),
            "qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-nodefaults", "-nic", "none",
            "-display", "none", "-serial", "stdio", "-no-reboot",
            # Time at work is counted in instructions, so a busy machine is not a hung twin.
            "-icount", "shift=0",
            *share("usr", Path("/usr")), *share("checkout", ROOT),
            "-kernel", UNPACKED / f"boot/vmlinuz-{release()}",
            "-initrd", write_initramfs(Path(folder), files),
            "-append", "console=ttyS0 quiet oops=panic panic_on_warn=1 panic=-1 mitigations=off "
                       f"cryptomgr.notests -- {' '.join(init)}"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace") as qemu:
            try:
                for line in qemu.stdout or []:
                    if line.startswith(VERDICT):
                        return int(line.removeprefix(VERDICT))
                    print(line, end="", flush=True)
            finally:
                qemu.terminate()
    print(f"The guest panicked, or ran for over {TIME_LIMIT_S} s", file=sys.stderr)
    return os.EX_SOFTWARE


if __name__ == "__main__":
    sys.exit(boot(RUN_TESTS + sys.argv[1:]))
