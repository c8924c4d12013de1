"""The ranks of a process group: how they meet, and which of them have died."""

import os
import secrets
import weakref
from datetime import timedelta

from torch._C._distributed_c10d import Store

import sennit

from ._work import Promised

_endpoints: weakref.WeakValueDictionary[int, sennit.Endpoint] = weakref.WeakValueDictionary()


def _shared_endpoint() -> sennit.Endpoint:
    """A process's groups share one, which closes with the last of them."""
    endpoint = _endpoints.get(os.getpid())
    if endpoint is None:
        endpoint = _endpoints[os.getpid()] = sennit.Endpoint()
    return endpoint


_MISMATCH = "called another collective, or passed tensors of another size or type"


class Ranks:
    def __init__(self, store: Store, rank: int, global_ranks: list[int], timeout: timedelta) -> None:
        self.endpoint = _shared_endpoint()
        self.global_ranks = global_ranks
        self.seconds = timeout.total_seconds()
        self.promised = Promised()

        # A store outlives a group that is destroyed, and the next with its name must not read its addresses.
        generation = store.add(f"sennit/joined/{rank}", 1)
        keys = [f"sennit/{generation}/{each}" for each in range(len(global_ranks))]
        store.set(keys[rank], f"{secrets.randbits(64)} {self.endpoint.address}")
        store.wait(keys, timeout)
        entries = [value.decode().split() for value in store.multi_get(keys)]
        self.id = int(entries[0][0])
        self.peers = [self.endpoint.add_peer(address) for _, address in entries]
        self.group = self.endpoint.create_group(self.peers, self.id)
        self._watches = [self.endpoint.watch(peer) for peer in self.peers if peer != self.peers[rank]]

    def name(self, peer: int) -> str:
        return f"rank {self.global_ranks[self.peers.index(peer)]}"

    def find_loss(self) -> str | None:
        """Describes a member's death, if there has been one."""
        gone = [watch.wait() for watch in self._watches if watch.done()]
        for end in gone:
            if end.status != sennit.Status.PEER_CLOSED and end.peer is not None:
                return self.describe(end.status, end.peer)
        return None

    def all_others_gone(self) -> bool:
        return all(watch.done() for watch in self._watches)

    def why_broken(self, refusal: sennit.Error) -> str:
        """The other ranks may have found the fault of a collective before this one has called it."""
        if refusal.status == sennit.Status.MISMATCH:
            return f"some rank {_MISMATCH}"
        return self.find_loss() or "an earlier collective has failed or timed out"

    def describe(self, status: sennit.Status, peer: int) -> str:
        what = {
            sennit.Status.PEER_DIED: "has died",
            sennit.Status.PEER_UNREACHABLE: "cannot be reached",
            sennit.Status.PEER_CLOSED: "has left the process group",
            sennit.Status.ABANDONED: "has given up, or has timed out",
            sennit.Status.MISMATCH: _MISMATCH,
        }.get(status, f"failed as {status.name}")
        return f"{self.name(peer)} {what}"

    def leave(self) -> None:
        watches, self._watches = self._watches, []
        for watch in watches:
            watch.cancel()
