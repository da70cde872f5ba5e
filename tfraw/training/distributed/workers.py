"""The workers of a multi-worker run: who they are, by TF_CONFIG, and whether all have started."""

import functools
import json
import os
import re
import socket
import time
import warnings
from dataclasses import dataclass

from tfraw.errors import TfrawError, TfrawWarning, listed

_EXAMPLE = (
    '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
)
_MENTION_SECONDS, _GIVE_UP_SECONDS = 5, 600  # of waiting for the others to start


@dataclass(frozen=True)
class Workers:
    addresses: tuple[str, ...]  # the chief's first
    index: int  # of this process

    @property
    def is_chief(self) -> bool:
        return self.index == 0


def from_environment() -> Workers:
    try:
        return _parse(os.environ.get("TF_CONFIG", ""))
    except TfrawError as error:
        raise TfrawError(
            f"`strategy=multi_worker` reads TF_CONFIG, which {error}. "
            f"It should look like {_EXAMPLE}"
        ) from None


@functools.cache
def wait_for_all(workers: Workers) -> None:
    """Return once every worker's port answers. TensorFlow's own wait is silent and deaf to Ctrl-C.

    Meanwhile this worker's port must answer too. Afterwards TensorFlow keeps it, hence the cache.
    """
    missing = list(workers.addresses)
    own = missing.pop(workers.index)
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    try:
        server = socket.create_server(("", _split(own)[1]), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise TfrawError(
            f"this worker cannot listen as {own}: {error.strerror}; free the port, or choose "
            "another in TF_CONFIG"
        ) from None
    start, has_mentioned = time.monotonic(), False
    with server:
        while missing := [address for address in missing if not _answers(address)]:
            waited = time.monotonic() - start
            if waited > _GIVE_UP_SECONDS:
                raise TfrawError(
                    f"{listed(missing)} did not start within {_GIVE_UP_SECONDS} seconds; run the "
                    "same command there, and check the addresses in TF_CONFIG"
                )
            if waited > _MENTION_SECONDS and not has_mentioned:
                warnings.warn(f"still waiting for {listed(missing)}", TfrawWarning, stacklevel=2)
                has_mentioned = True
            time.sleep(0.1)


def _answers(address: str) -> bool:
    try:
        socket.create_connection(_split(address), timeout=2).close()
    except OSError:
        return False
    return True


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _parse(text: str) -> Workers:
    if not text.strip():
        raise TfrawError("is not set")
    try:
        document = json.loads(text)
        cluster, task = dict(document["cluster"]), document["task"]
        role, index = task["type"], task["index"]
    except json.JSONDecodeError as error:
        raise TfrawError(f"is not JSON ({error})") from None
    except KeyError, TypeError, ValueError:
        raise TfrawError('needs a "cluster", and a "task" with a "type" and an "index"') from None
    for job, members in cluster.items():
        if job not in ("chief", "worker"):
            raise TfrawError(f'has a job {job!r}, where only "chief" and "worker" can train')
        if not isinstance(members, list) or (job == "chief" and len(members) != 1):
            raise TfrawError(f"must give a list of addresses for {job!r}, and only one for a chief")
    chiefs = cluster.get("chief", [])
    addresses = (*chiefs, *cluster.get("worker", []))
    for address in addresses:
        port = re.fullmatch(r"\S+:(\d{1,5})", str(address))
        if not port or not 0 < int(port[1]) < 65536 or addresses.count(address) > 1:
            raise TfrawError(
                f"has the address {address!r}, where each must be a different host:port"
            )
    if not isinstance(index, int) or index not in range(len(cluster.get(str(role), []))):
        raise TfrawError(f"makes this process {role} {index!r}, and the cluster has no such member")
    return Workers(addresses, index + (len(chiefs) if role == "worker" else 0))
