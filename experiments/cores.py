"""One core against all: each instance by itself, and all of them as a batch through the command line.

python -m experiments.cores solves TABLE [--only REGEX]
python -m experiments.cores batch TABLE [--only REGEX]
"""

import argparse
import resource
import statistics
import subprocess
import sys
import time

import ufo_jax as ufo
from experiments.instances import Instance, read_table

SLOW = 2.0  # seconds on one core


def solves(instances: list[Instance], time_limit: float, repeats: int) -> None:
    ufo.warmup()
    print(
        f"{'instance':26} {'one core':>9} {'all':>9} {'speed-up':>9}   (median seconds; ! marks a run without a proof)"
    )
    gains = []
    for instance in instances:
        model, evidence, _ = instance.read()
        runs = [
            [ufo.mpe(model, evidence=evidence, time_limit=time_limit, threads=threads) for threads in (1, None)]
            for _ in range(repeats)
        ]
        one, every = (
            statistics.median(r.seconds + r.startup_seconds for r in side) for side in zip(*runs, strict=True)
        )
        proved = all(result.status == "optimal" for pair in runs for result in pair)
        gains += [one / every] if one > SLOW and proved else []
        print(f"{instance.name:26} {one:9.2f} {every:9.2f} {one / every:9.2f} {'' if proved else '!'}", flush=True)
    if gains:
        print(f"{len(gains)} proved in over {SLOW:g} s: {statistics.geometric_mean(gains):.2f}x in geometric mean")


def batch(instances: list[Instance], time_limit: float, repeats: int) -> None:
    files = [str(instance.file("model")) for instance in instances] * repeats
    command = [sys.executable, "-c", "from ufo_jax.cli.main import main; main()", "solve", *files, "--task", "mpe"]
    seconds = []
    for cores in (["--threads", "1"], []):
        began, busy = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        subprocess.run([*command, "--json", "--time-limit", str(time_limit), *cores], capture_output=True, check=True)
        seconds.append(time.perf_counter() - began)
        busy = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - busy
        print(
            f"{len(files)} models, {' '.join(cores) or 'all'}: {seconds[-1]:.1f} s, {busy / seconds[-1]:.2f} cores busy"
        )
    print(f"speed-up {seconds[0] / seconds[1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["solves", "batch"])
    parser.add_argument("table")
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--time-limit", type=float, default=20)
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    run = solves if given.what == "solves" else batch
    run(read_table(given.table, given.only), given.time_limit, given.repeats)


if __name__ == "__main__":
    main()
