"""Times a round trip between two pinned Python processes. Start it with mpirun -n 2, which both subjects meet by."""

import importlib
import time

import numpy as np
import sennit
from timing import median_seconds, parse_arguments, report

arguments = parse_arguments(__doc__, ["sennit", "mpi4py"], ["round-trip"])
world = importlib.import_module("mpi4py.MPI").COMM_WORLD
rank = world.Get_rank()
other = 1 - rank
out, room = np.full(arguments.size, rank, np.uint8), np.full(arguments.size, 2, np.uint8)
endpoint = sennit.Endpoint()
peer = endpoint.add_peer(world.sendrecv(endpoint.address, other, source=other))
time.sleep(1)  # For its first second, an endpoint looks out for calls whose handlers are not set yet.


def over_sennit(count: int) -> None:
    for _ in range(count):
        if rank == 0:
            endpoint.send(peer, out).wait()
        endpoint.receive(peer, room).wait()
        if rank == 1:
            endpoint.send(peer, out).wait()


def over_mpi4py(count: int) -> None:
    for _ in range(count):
        if rank == 0:
            world.Send(out, other)
        world.Recv(room, other)
        if rank == 1:
            world.Send(out, other)


seconds = median_seconds(
    over_sennit if arguments.subject == "sennit" else over_mpi4py, arguments.seconds, world.bcast
)
if not (room == other).all():
    raise RuntimeError("a payload is wrong")
if rank == 0:
    report(arguments.size, seconds, f"mpi4py-{importlib.import_module('mpi4py').__version__}")
