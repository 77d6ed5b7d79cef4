"""Measures, and rewrites the figures and the plot of docs/performance.md."""
import argparse
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tests.bench import on_ibsim
from tests.system.fabric import BUILD, ROOT, UNPACKED

Figures = dict[str, float]
# For each number of hosts, twinsm's and OpenSM's.
Comparison = dict[int, tuple[Figures, Figures]]

PAGE = ROOT / "docs/performance.md"
RADIXES = [16, 36, 64]
WORK = {
    "up_ms": "Cold bring-up, ms",
    "paths_ms": f"{on_ibsim.PATH_QUERIES:,} path queries, ms",
    "joins_ms": f"{on_ibsim.JOINING_HOSTS * on_ibsim.GROUPS} joins, ms",
    "repair_ms": "Pulled cable, gap in ms",
    "crash_ms": "Master killed, gap in ms",
    "kept": "Memberships that the new master has",
    "peak_mib": "Master's peak memory, MiB",
}
SCALE = {
    "hosts": "Hosts",
    "switches": "Switches",
    "tables_MiB": "Unicast tables, MiB",
    "master_MiB": "Master's heap, MiB",
    "up_cpu_s": "Bring-up, CPU s",
    "takeover_cpu_s": "Takeover and its sweep, CPU s",
    "outage_ms": "Gap, simulated ms",
}


def compare(runs: int) -> Comparison:
    """The two take turns, so that a busy spell on the machine hits both."""
    comparison = {}
    for radix in RADIXES:
        print(f"{radix * radix // 2} hosts on ibsim", file=sys.stderr)
        turns = [(on_ibsim.measure(on_ibsim.twinsm, radix),
                  on_ibsim.measure(on_ibsim.tuned_opensm, radix)) for _ in range(runs)]
        ours, theirs = ({name: statistics.median(run[name] for run in side) for name in WORK}
                        for side in zip(*turns))
        comparison[radix * radix // 2] = ours, theirs
    return comparison


def simulate() -> list[dict[str, str]]:
    print("Up to 40,000 hosts in the simulator", file=sys.stderr)
    output = subprocess.check_output([BUILD / "tests/sim/scale"], text=True)
    names, *rows = (line.split() for line in output.splitlines())
    return [dict(zip(names, row)) for row in rows]


def table(heads: list[str], rows: list[list[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(heads) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, rule, *rows])


def comparison_table(comparison: Comparison) -> str:
    rows = [[title if hosts == min(comparison) else "", f"{hosts:,}", f"{ours[name]:,.0f}",
             f"{theirs[name]:,.0f}", "" if name == "kept" else f"{theirs[name] / ours[name]:.1f}"]
            for name, title in WORK.items() for hosts, (ours, theirs) in comparison.items()]
    return table(["Work", "Hosts", "twinsm", "OpenSM", "Ratio"], rows)


def setting(runs: int) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    opensm = subprocess.run([UNPACKED / "usr/sbin/opensm", "--version"], text=True,
                            capture_output=True).stdout
    return (f"Against {re.findall(r'OpenSM [0-9.]+', opensm)[0]}, the median of {runs}, on "
            f"{len(os.sched_getaffinity(0))} cores of {' '.join(processor[:1])}.\n\n")


def data_block(name: str, rows: Iterable[Iterable[object]]) -> str:
    return f"${name} <<END\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows) + "END\n"


def plot(comparison: Comparison, scale: list[dict[str, str]]) -> None:
    data = data_block("scale", [scale[0].keys(), *(row.values() for row in scale)])
    for name in WORK:
        data += data_block(name, ((hosts, ours[name], theirs[name])
                                  for hosts, (ours, theirs) in comparison.items()))
    script = data + Path(__file__).with_name("plot.gnuplot").read_text()
    PAGE.with_suffix(".svg").write_text(subprocess.check_output("gnuplot", input=script, text=True))


def rewrite(name: str, text: str) -> None:
    print(text)
    before, _, after = re.split(f"<!-- /?{name} -->\n", PAGE.read_text())
    PAGE.write_text(f"{before}<!-- {name} -->\n{text}<!-- /{name} -->\n{after}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, choices=range(1, 100), metavar="N",
                        help="how many runs on ibsim each median is of (3)")
    runs = parser.parse_args().runs
    comparison, scale = compare(runs), simulate()
    rewrite("ibsim", setting(runs) + comparison_table(comparison))
    rewrite("simulator", table(list(SCALE.values()),
                               [[row[name] for name in SCALE] for row in scale]))
    plot(comparison, scale)


if __name__ == "__main__":
    main()
