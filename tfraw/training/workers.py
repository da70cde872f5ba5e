"""Read and check TF_CONFIG, which tells a worker its place in a multi-worker run."""

import json
import os
import re
from dataclasses import dataclass

from tfraw.errors import TfrawError

_EXAMPLE = (
    '{"cluster": {"worker": ["host1:2222", "host2:2222"]}, "task": {"type": "worker", "index": 0}}'
)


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


def _parse(text: str) -> Workers:
    if not text.strip():
        raise TfrawError("is not set")
    try:
        document = json.loads(text)
        cluster, task = dict(document["cluster"]), document["task"]
        role, index = task["type"], task["index"]
    except json.JSONDecodeError as error:
        raise TfrawError(f"is not JSON ({error})") from None
    except (KeyError, TypeError, ValueError):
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
