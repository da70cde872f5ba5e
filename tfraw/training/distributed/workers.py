"""The workers of a multi-worker run: who they are, by TF_CONFIG, and whether all have started."""

import functools
import os
import socket
import time
import warnings
from dataclasses import dataclass
from urllib.parse import urlsplit

from tfraw import startup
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
    startup.import_tensorflow()  # only now, since a run on one machine is set up without it
    import tensorflow as tf

    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    try:
        if not os.environ.get("TF_CONFIG"):
            raise ValueError("it is not set")
        cluster = resolver.cluster_spec()
        own = cluster.task_address(resolver.task_type, resolver.task_id)
        jobs = {job: cluster.job_tasks(job) for job in cluster.jobs}
        chiefs = jobs.pop("chief", [])
        addresses = (*chiefs, *jobs.pop("worker", []))
        if jobs or len(chiefs) > 1:
            raise ValueError('only the jobs "worker" and a single "chief" can train')
        if len(set(map(_split, addresses))) < len(addresses):
            raise ValueError("each member needs a different host:port")
    except (TypeError, ValueError) as error:
        raise TfrawError(
            f"`strategy=multi_worker` needs a TF_CONFIG like {_EXAMPLE}", str(error)
        ) from None
    return Workers(addresses, addresses.index(own))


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
    parts = urlsplit(f"//{address}")
    if not parts.hostname or not parts.port:
        raise ValueError(f"the address {address!r} is not host:port")
    return parts.hostname, parts.port
