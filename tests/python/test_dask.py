import asyncio
import errno
import gc
import os
import signal

import numpy as np
import pytest

distributed = pytest.importorskip("distributed")
comm = pytest.importorskip("distributed.comm")


@pytest.fixture(autouse=True)
def fresh_outgoing_endpoint():
    """Each test has its own SENNIT_LINKS."""
    pytest.importorskip("sennit.dask")._outgoing_endpoint.cache_clear()


async def connected(address="sennit://127.0.0.1"):
    accepted = asyncio.Queue()
    listener = await comm.listen(address, accepted.put)
    client = await comm.connect(listener.contact_address)
    return listener, client, await accepted.get()


async def can_listen(address):
    try:
        (await comm.listen(address, None)).stop()
    except OSError as error:
        assert error.errno == errno.EADDRINUSE
        return False
    return True


def test_writes_wait_for_no_reader_and_outlive_their_close(link):
    async def main():
        listener, client, server = await connected()
        values = [np.arange(size) for size in (0, 3, 600, 3_000_000)]
        for each in values:
            for writer in (client, server):
                await writer.write({"values": distributed.protocol.to_serialize(each)})
        await client.close()
        for each in values:
            assert np.array_equal((await server.read())["values"], each)
        with pytest.raises(comm.CommClosedError):
            await server.read()
        with pytest.raises(comm.CommClosedError):
            await client.write(1)
        assert client.closed() and server.closed()
        listener.stop()

    asyncio.run(main())


def test_more_writes_than_the_reader_has_room_for_outlive_their_close(link):
    async def main():
        listener, client, server = await connected()
        for number in range(1000):
            await client.write([number, bytes(3000)])
        await client.close()
        await asyncio.sleep(0.05)
        assert [(await server.read())[0] for _ in range(1000)] == list(range(1000))
        with pytest.raises(comm.CommClosedError):
            await server.read()
        listener.stop()

    asyncio.run(main())


def test_a_stopped_listener_keeps_its_connections_and_then_frees_its_port(link):
    async def main():
        listener, client, server = await connected()
        address = listener.contact_address
        listener.stop()
        with pytest.raises(OSError):
            await comm.connect(address, timeout=0.2)
        await client.write(1)
        assert await server.read() == 1
        assert not await can_listen(address)
        reading = asyncio.create_task(server.read())
        await asyncio.sleep(0.01)
        del client
        gc.collect()
        with pytest.raises(comm.CommClosedError):
            await reading
        del reading
        async with asyncio.timeout(30):
            while not await can_listen(address):
                gc.collect()
                await asyncio.sleep(0.01)

    asyncio.run(main())


def test_other_hosts_need_a_key_and_encryption_is_refused():
    async def listen(**options):
        await comm.listen("sennit://0.0.0.0:8786", None, **options)

    with pytest.raises(Exception, match="SENNIT_KEY"):
        asyncio.run(listen())
    with pytest.raises(RuntimeError, match="encryption"):
        asyncio.run(listen(require_encryption=True))


def test_a_cluster_computes_and_outlives_a_worker(link):
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(protocol="sennit://", **options) as cluster, cluster.get_client() as client:
        first, second = client.scheduler_info()["workers"]
        assert first.startswith("sennit://")
        values = client.submit(np.arange, 4_000_000, workers=[first], allow_other_workers=True)
        assert client.submit(np.sum, values, workers=[second]).result() == 4_000_000 * 3_999_999 // 2
        os.kill(client.run(os.getpid)[first], signal.SIGKILL)
        assert client.gather(client.map(abs, range(-50, 0))) == list(range(50, 0, -1))
        assert values.result()[-1] == 3_999_999
