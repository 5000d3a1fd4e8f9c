"""Runs the real services through the gateway, and each peer on the same data."""

import argparse
import os
import platform
import sys
import traceback
from pathlib import Path

import psutil

from benchmarks.bench import ROOT, Bench
from benchmarks.jobs import (
    checksums,
    combine,
    compare,
    delivery,
    drivers,
    fetch,
    fleet,
    growth,
    latency,
    memory,
    postgres_delivery,
    streams,
)

JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        *(fetch.arrow, fetch.bound, fetch.json_rows, fleet.fleet, latency.latency),
        *(combine.combine, combine.combine_memory),
        *(checksums.checksums, checksums.checksums_across, checksums.checksums_memory),
        *(drivers.postgres_rows, drivers.mysql_rows, drivers.trino_rows),
        *(streams.stream, streams.sampled, streams.avro, streams.avro_sampled, streams.window),
        *(delivery.delivery, postgres_delivery.postgres_delivery, compare.compare),
        *(memory.idle, memory.result_memory, memory.window_memory, growth.growth, memory.flat),
    )
}


def parse_options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<18}{job.__doc__.splitlines()[0]}" for name, job in JOBS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"jobs:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="by default, all")
    parser.add_argument("--scale", type=float, default=1, help="of sizes; targets are for 1")
    parser.add_argument("--rounds", type=int, default=5, help="after one to warm up (5)")
    parser.add_argument("--flat-minutes", type=float, default=20, help="the length of `flat` (20)")
    parser.add_argument(
        "--peers-python",
        type=lambda text: Path(text).absolute(),
        default=ROOT / ".venv-bench/bin/python",
        help="an interpreter that has the `bench` extra",
    )
    options = parser.parse_args()
    for unknown in set(options.jobs) - JOBS.keys():
        parser.error(f"there is no job '{unknown}'. Choose from {', '.join(JOBS)}")
    if min(options.scale, options.rounds, options.flat_minutes) <= 0:
        parser.error("--scale, --rounds and --flat-minutes must be above 0")
    return options


def main() -> None:
    """A missed target is a result. Only a wrong answer or a broken job is a failure."""
    options = parse_options()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed Headrace starts from bytecode
    sys.stdout.reconfigure(line_buffering=True)
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f}\nScale {options.scale:g}, medians of {options.rounds}. "
        "Headrace's CPU time and peak memory are those of all its processes."
    )
    missed, failed = [], []
    for name in options.jobs or JOBS:
        print(f"\n{name}: {JOBS[name].__doc__.splitlines()[0]}")
        bench = Bench(options.scale, options.rounds, options.flat_minutes, options.peers_python)
        try:
            with bench.stack:
                for figure in JOBS[name](bench):
                    print(figure)
                    if figure.is_missed:
                        missed.append(name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    print(f"\nTargets missed in: {', '.join(dict.fromkeys(missed)) or 'none'}")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
