"""Time every framework on every workload, taking turns, and write the table in docs/speed.md.

python -m benchmarks                 everything; rewrites the table
python -m benchmarks cnn mlp         some rows; only prints
"""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks import table, worker, workloads

_STEADY, _MOST_TRIES = 0.1, 3  # a row with a wider spread is measured again


def main() -> None:
    everything = [*workloads.TRAINING, *workloads.INFERENCE]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help=f"of: {'; '.join(everything)}")
    parser.add_argument("--frameworks", default=",".join(table.TITLES))
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=0.15, help="the length of one turn")
    options = parser.parse_args()
    if strangers := set(options.rows) - set(everything):
        parser.error(f"no such rows: {', '.join(strangers)}")

    # Importing tfraw has turned oneDNN on in the environment, so the TensorFlow peers get it too.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    spawn = multiprocessing.get_context("spawn")
    pools = {name: ProcessPoolExecutor(1, spawn) for name in options.frameworks.split(",")}
    gflops = pools["tfraw"].submit(worker.peak_gflops).result()
    rows = []
    for name in options.rows or everything:
        for warming in [pool.submit(worker.warm_up, key, name) for key, pool in pools.items()]:
            warming.result()
        ways = {
            key: pool.submit(worker.choose, 3 * options.seconds).result()
            for key, pool in pools.items()
        }
        limit = workloads.build(name).flops(workloads.INFERENCE.get(name)) / gflops / 1e6
        tries: list[table.Row] = []
        while len(tries) < _MOST_TRIES and all(row.spread > _STEADY for row in tries):
            times: dict[str, list[float]] = {key: [] for key, way in ways.items() if way}
            for _ in range(options.rounds):
                for key, turns in times.items():
                    time.sleep(0.05)  # lets the last framework's threads stop spinning
                    turns.append(pools[key].submit(worker.measure, options.seconds).result())
            tries.append(table.Row(name, times, ways, limit))
        rows.append(min(tries, key=lambda row: row.spread))
        print(table.line(rows[-1]), file=sys.stderr, flush=True)
    text = table.render(rows, gflops)
    print(text)
    if not options.rows and set(pools) == set(table.TITLES):
        table.write("steps", text)


if __name__ == "__main__":
    main()
