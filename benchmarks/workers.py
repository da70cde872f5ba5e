"""What an all-reduce costs between two workers on this machine: python -m benchmarks.workers"""

import json
import os
import socket
import subprocess
import sys
import tempfile


def step_ms_on(workers: int, *flags: str) -> float:
    """A step on loopback workers. With a tiny batch, it is nearly all all-reduce and update."""
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(workers)]
    cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    for server in servers:
        server.close()
    strategy = "--strategy=multi_worker" if workers > 1 else "--mode=graph"
    command = [sys.executable, "-m", "tfraw", strategy, "--batch_size=2", "--steps=100", "--json"]
    processes = []
    for index in range(workers):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        processes.append(
            subprocess.Popen(
                [*command, "--max_examples=100", *flags],
                env={**os.environ, "TF_CONFIG": config},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        )
    chief_output, *_ = (process.communicate()[0] for process in processes)
    return json.loads(chief_output)["step_ms"]


if __name__ == "__main__":
    for model in ("logistic", "cnn"):
        for count in (1, 2):
            with tempfile.TemporaryDirectory() as folder:
                step_ms = step_ms_on(count, f"--model={model}", f"--run_dir={folder}")
            print(f"| {model} | {count} workers | {step_ms:.1f} ms |", flush=True)
