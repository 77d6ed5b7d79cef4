"""Measures, and rewrites the figures and the plots of docs/performance.md."""
import argparse
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from tests.bench import on_ibsim
from tests.system.fabric import BUILD, ROOT, UNPACKED, Fabric

Figures = dict[str, float]
# For each number of hosts, twinsm's and OpenSM's.
Comparison = dict[int, tuple[Figures, Figures]]

HERE = Path(__file__).parent
PAGE = ROOT / "docs/performance.md"
RADIXES = [16, 36, 64]
WORK = {
    "up_ms": "Cold bring-up, ms",
    "up_cpu_ms": "The master's CPU for that, ms",
    "paths_ms": f"{on_ibsim.PATH_QUERIES:,} path queries, ms",
    "paths_cpu_ms": "The master's CPU for those, ms",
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
TREES = {
    "hosts": "Hosts",
    "switches": "Switches",
    "missing_percent": "Cables missing, %",
    "ms": "Routes and their checks, ms",
    "checks_ms": "The checks alone, ms",
    "heaviest": "Routes on the busiest link",
    "core_ms": "Repair of a dead core, ms",
    "spine_ms": "Then of a dead spine, ms",
}
MESHES = {
    "shape": "Shape",
    "switches": "Switches",
    "hosts": "Hosts",
    "up_down": "`updn`",
    "one_vl": "`auto`",
    "one_vl_ms": "Its time, ms",
    "two_vls": "`auto` with `qos TRUE`",
    "ms": "Its time, ms",
    "repair_ms": "Repair of a cable, ms",
    "afresh_ms": "Then afresh, ms",
}


def measure_opensm(radix: int, tries: int = 3) -> Figures:
    """Now and then no OpenSM answers after the kill. Such a run is left out, in its favour."""
    try:
        return on_ibsim.measure(on_ibsim.tuned_opensm, radix)
    except TimeoutError as error:
        if tries == 1:
            raise
        print(f"Repeating a run of OpenSM: {error}", file=sys.stderr)
        return measure_opensm(radix, tries - 1)


def compare(runs: int) -> Comparison:
    """The two take turns, so that a busy spell on the machine hits both."""
    comparison = {}
    for radix in RADIXES:
        print(f"{radix * radix // 2} hosts on ibsim", file=sys.stderr)
        turns = [(on_ibsim.measure(on_ibsim.twinsm, radix), measure_opensm(radix))
                 for _ in range(runs)]
        ours, theirs = ({name: statistics.median(run[name] for run in side) for name in WORK}
                        for side in zip(*turns))
        comparison[radix * radix // 2] = ours, theirs
    return comparison


def rows_of(program: str, *arguments: str) -> list[dict[str, str]]:
    print(program, *arguments, file=sys.stderr)
    output = subprocess.check_output([str(BUILD / program), *arguments], text=True)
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


def machine() -> str:
    processor = re.findall(r"Model name: *(.*)", subprocess.check_output("lscpu", text=True))
    return f"{len(os.sched_getaffinity(0))} cores ({', '.join(processor)})"


def opensm_release() -> str:
    with Fabric() as fabric:
        output = fabric.run(UNPACKED / "usr/sbin/opensm", "--version")
    return str(re.findall(r"OpenSM [0-9.]+", output)[0])


def data_block(name: str, rows: Iterable[Iterable[object]]) -> str:
    return f"${name} <<END\n" + "".join(" ".join(map(str, row)) + "\n" for row in rows) + "END\n"


def write_part(part: str, text: str) -> None:
    print(text)
    before, _, after = re.split(f"<!-- /?{part} -->\n", PAGE.read_text())
    PAGE.write_text(f"{before}<!-- {part} -->\n{text}<!-- /{part} -->\n{after}")


def publish(part: str, text: str, data: str) -> None:
    write_part(part, text)
    script = data + (HERE / f"{part}.gnuplot").read_text()
    PAGE.with_name(f"performance-{part}.svg").write_text(
        subprocess.check_output("gnuplot", input=script, text=True, cwd=HERE))


def refresh_ibsim(runs: int) -> None:
    comparison = compare(runs)
    data = "".join(data_block(name, ((hosts, ours[name], theirs[name])
                                     for hosts, (ours, theirs) in comparison.items()))
                   for name in WORK)
    publish("ibsim", f"The median of {runs}, against {opensm_release()}, on {machine()}.\n\n"
            + comparison_table(comparison), data)


def refresh_simulator() -> None:
    scale = rows_of("tests/sim/scale")
    rows = [[row[name] for name in SCALE] for row in scale]
    publish("simulator", f"One run, on {machine()}.\n\n" + table(list(SCALE.values()), rows),
            data_block("scale", [SCALE, *rows]))


def refresh_routing() -> None:
    for part, columns in (("trees", TREES), ("meshes", MESHES)):
        rows = [[f"{int(row[name]):,}" if row[name].isdigit() else row[name].replace("_", " ")
                 for name in columns] for row in rows_of("tests/bench/bench_routing", part)]
        write_part(part, f"One run, on {machine()}.\n\n" + table(list(columns.values()), rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["ibsim", "simulator", "routing"],
                        help="only this one")
    parser.add_argument("--runs", type=int, default=3, choices=range(1, 100), metavar="N",
                        help="how many runs on ibsim each median is of (3)")
    arguments = parser.parse_args()
    if arguments.part in (None, "ibsim"):
        refresh_ibsim(arguments.runs)
    if arguments.part in (None, "simulator"):
        refresh_simulator()
    if arguments.part in (None, "routing"):
        refresh_routing()


if __name__ == "__main__":
    main()
