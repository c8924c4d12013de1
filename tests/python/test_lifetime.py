"""What is dropped, cancelled, interrupted or left behind while it is in use. These mean most under ASan."""

import asyncio
import gc
import signal
import threading
import time
import weakref

import numpy as np
import pytest
import sennit

LONG = 8 << 20


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_dropped_buffers_live_until_their_operations_end_and_no_longer(pair):
    message = np.full(LONG, 7, np.uint8)
    alive = weakref.ref(message)
    pair.a.send(pair.to_b, message)
    pair.a.send(pair.to_b, np.ones(LONG, np.uint8), 1)
    pair.b.receive(None, np.empty(LONG, np.uint8), 1)
    del message
    gc.collect()
    room = np.zeros(LONG, np.uint8)
    pair.b.receive(None, room).wait()
    assert (room == 7).all()
    pair.a.flush().wait()
    assert alive() is None


def test_a_dropped_endpoint_delivers_what_it_has_sent(pair):
    sender = sennit.Endpoint()
    gone = pair.b.watch(pair.b.add_peer(sender.address))
    sender.set_handler(1, lambda call: None)
    sender.receive(None, bytearray(LONG))
    sender.send(sender.add_peer(pair.b.address), np.full(LONG, 7, np.uint8))
    threads = threading.active_count()
    del sender
    room = np.zeros(LONG, np.uint8)
    pair.b.receive(None, room).wait()
    assert (room == 7).all()
    assert gone.wait().status == sennit.Status.PEER_CLOSED
    until(lambda: threading.active_count() < threads)


def test_a_batch_outlives_all_that_it_was_made_of(pair):
    region = pair.b.expose(np.full(LONG, 7, np.uint8))
    here = np.zeros(LONG, np.uint8)
    ranges = [(at, at, 4096) for at in range(0, LONG, 4096)]
    pair.a.prepare(pair.a.allocate(LONG), pair.to_b, region.key, ranges).get()
    pair.a.prepare(pair.a.expose(here), pair.to_b, region.key, ranges).get().wait()
    assert (here == 7).all()


def test_a_region_that_is_dropped_in_mid_transfer_is_left_alone(pair):
    for _ in range(10):
        region = pair.b.expose(np.zeros(LONG, np.uint8))
        put = pair.a.put(pair.to_b, region.key, 0, bytes(LONG))
        del region
        try:
            assert put.wait().size == LONG
        except sennit.Error as error:
            assert error.status == sennit.Status.BAD_KEY


def test_allocated_memory_outlives_its_endpoint(link):
    with sennit.Endpoint() as endpoint:
        values = np.frombuffer(endpoint.allocate(LONG), np.uint8)
    del endpoint
    gc.collect()
    values[:] = 1
    assert values.sum() == LONG


def test_a_cancelled_task_frees_its_buffer_and_takes_no_message(pair):
    async def main():
        room = bytearray(LONG)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(pair.b.receive(None, room), 0.01)
        room.clear()  # This would raise if it were still held.
        for _ in range(10):
            sending = pair.a.send(pair.to_b, bytes(LONG), 1)
            task = asyncio.ensure_future(pair.b.receive(None, bytearray(LONG), 1))
            await asyncio.sleep(0.0005)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            sending.cancel()
        pair.a.send(pair.to_b, b"kept")
        return await pair.b.receive(None, bytearray(4))

    assert asyncio.run(main()).size == 4


def test_closing_ends_the_waits_of_other_threads_and_refuses_later_calls(pair):
    ends = []

    def wait(operation):
        with pytest.raises(sennit.Cancelled):
            operation.wait()
        ends.append("wait")

    operations = [pair.b.receive(None, bytearray(1)), pair.b.receive(None, bytearray(1)), pair.b.next_event()]
    operations[0].add_done_callback(lambda _: ends.append("callback"))
    for operation in operations:
        threading.Thread(target=wait, args=(operation,), daemon=True).start()
    time.sleep(0.05)
    assert pair.b.close() == {}
    until(lambda: sorted(ends) == ["callback", "wait", "wait", "wait"])
    with pytest.raises(sennit.Error, match="closed"):
        pair.b.send(pair.to_a, b"")
    assert pair.b.close() == {}


def test_a_failure_that_nothing_waits_for_is_logged(pair, capfd):
    pair.a.put(pair.to_b, 1, 0, b"x")
    pair.a.get(pair.to_b, 1, 0, bytearray()).wait()
    assert "a put that nothing waited for has failed" in capfd.readouterr().err


LEAVER = """
    import sys, threading, numpy as np, sennit
    endpoint = sennit.Endpoint()
    peer = endpoint.add_peer(sys.argv[1])
    endpoint.send(peer, b"", 1, level="delivered").wait()
    endpoint.set_handler(1, lambda call: None)
    region = endpoint.expose(bytearray(100))
    endpoint.receive(None, bytearray(100), 2).add_done_callback(lambda _: None)
    def wait_for_ever():
        waiting = endpoint.receive(None, bytearray(100), 3)
        while True:
            waiting.done(1)
    threading.Thread(target=wait_for_ever, daemon=True).start()
    endpoint.send(peer, np.full(8 << 20, 7, np.uint8))
    exec(sys.argv[2])
"""


def test_leaving_the_interpreter_delivers_what_is_outstanding(pair, start):
    program = start(LEAVER, pair.b.address, "pass")
    peer = pair.b.receive(None, bytearray(), 1).wait().peer
    assert (program.communicate()[1], program.returncode) == ("", 0)
    room = np.zeros(LONG, np.uint8)
    pair.b.receive(peer, room).wait()
    assert (room == 7).all()


def test_an_uncaught_exception_is_a_death_to_peers(pair, start):
    program = start(LEAVER, pair.b.address, "1 / 0")
    peer = pair.b.receive(None, bytearray(), 1).wait().peer
    assert pair.b.watch(peer).wait().status == sennit.Status.PEER_DIED
    assert program.communicate()[1].endswith("ZeroDivisionError: division by zero\n")
    assert program.returncode == 1


@pytest.mark.parametrize(
    "blocking",
    ["endpoint.receive(None, bytearray()).wait()", "asyncio.run(receive())", "endpoint.close()"],
)
def test_ctrl_c_ends_a_call_that_blocks(link, start, blocking):
    stopped = start("import sennit; it = sennit.Endpoint(); print(it.address); input()")
    address = stopped.stdout.readline()
    stopped.send_signal(signal.SIGSTOP)
    program = start(
        f"""
        import asyncio, signal, sys, sennit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        endpoint = sennit.Endpoint()
        endpoint.send(endpoint.add_peer(sys.argv[1]), bytes(64 << 20))
        async def receive():
            await endpoint.receive(None, bytearray())
        print()
        {blocking}
        """,
        address,
    )
    program.stdout.readline()
    time.sleep(0.2)
    program.send_signal(signal.SIGINT)
    assert program.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")


def test_a_forked_child_is_refused_and_disturbs_nothing(pair, start):
    program = start(
        """
        import os, sys, warnings, sennit
        warnings.simplefilter("ignore")
        endpoint = sennit.Endpoint()
        peer = endpoint.add_peer(sys.argv[1])
        region = endpoint.allocate(8, key=1)
        receive = endpoint.receive(peer, bytearray())
        receive.add_done_callback(lambda _: None)
        if os.fork() == 0:
            for call in (lambda: endpoint.send(peer, b"child"), receive.wait, receive.cancel):
                try:
                    call()
                except sennit.InvalidArgument as error:
                    print(error)
            del endpoint, region, receive
            sys.exit()
        print(os.wait()[1])
        endpoint.send(peer, b"parent")
        receive.wait()
        """,
        pair.b.address,
    )
    done = pair.b.receive(None, bytearray(6)).wait()
    assert pair.b.put(done.peer, 1, 0, b"12345678").wait().size + done.size == 14
    pair.b.send(done.peer, b"")
    output, errors = program.communicate()
    assert (output.count("the parent process's"), output[-2:], errors) == (3, "0\n", "")


def test_a_message_that_comes_as_its_task_is_cancelled_is_not_lost(pair):
    async def receive_twice(received):
        for _ in range(2):
            received.append(await pair.b.receive(None, bytearray(4)))

    def deliver_and_block_the_loop():
        pair.a.send(pair.to_b, b"late", level="delivered").wait()
        time.sleep(0.05)

    async def main():
        asyncio.get_running_loop().call_soon(
            lambda: asyncio.get_running_loop().call_soon(deliver_and_block_the_loop)
        )
        assert (await asyncio.wait_for(pair.b.receive(None, bytearray(4)), 0.02)).size == 4
        await asyncio.sleep(0.001)  # The timeout is over, and must not cancel this.

        task = asyncio.create_task(receive_twice(received := []))
        await asyncio.sleep(0)
        deliver_and_block_the_loop()
        task.cancel()
        await asyncio.wait([task], timeout=30)
        assert task.cancelled() and len(received) == 1

        async def delegate():
            while True:
                await asyncio.ensure_future(pair.b.receive(None, bytearray(4)))

        task = asyncio.create_task(delegate())
        await asyncio.sleep(0.01)
        deliver_and_block_the_loop()
        task.cancel()
        await asyncio.wait([task], timeout=30)
        assert task.cancelled()

    asyncio.run(main())


def test_a_dropped_wait_takes_no_event(pair):
    region = pair.b.expose(bytearray(1))
    for _ in range(3):
        assert not pair.b.next_event().done(0.001)
    for notice in range(4):
        pair.a.put(pair.to_b, region.key, 0, b"x", data=notice).wait()
    assert pair.b.next_event().wait(30).data == 0


def test_an_endpoint_whose_handler_refers_to_it_is_collected():
    class Server:
        def __init__(self):
            self.endpoint = sennit.Endpoint()
            self.endpoint.set_handler(1, self.handle)

        def handle(self, call):
            return call.message

    server = weakref.ref(Server())
    gc.collect()
    assert server() is None


def test_a_child_of_multiprocessing_leaves_in_good_order(start):
    program = start("""
        import multiprocessing, sennit

        def child(address):
            global endpoint
            endpoint = sennit.Endpoint()
            endpoint.call(endpoint.add_peer(address), 1, b"").wait()

        parent, watches = sennit.Endpoint(), []
        parent.set_handler(1, lambda call: watches.append(parent.watch(call.peer)))
        process = multiprocessing.get_context("fork").Process(target=child, args=[parent.address])
        process.start()
        process.join()
        print(watches[0].wait().status.name)
    """)
    assert program.communicate(timeout=60)[0] == "PEER_CLOSED\n"
