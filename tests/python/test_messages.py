import array
import ast
import asyncio
import concurrent.futures
import re
from pathlib import Path

import numpy as np
import pytest
import sennit


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__


@pytest.mark.parametrize("count", [0, 1, 5000, 1 << 20])
@pytest.mark.parametrize("wrap", [lambda values: values, memoryview, OnlyDLPack])
def test_a_message_lands_in_the_callers_own_buffer(pair, link, count, wrap):
    sent, room = np.arange(count, dtype=np.float32), np.zeros(count + 1, np.float32)
    sending = pair.a.send(pair.to_b, wrap(sent), 7, data=2**63)
    done = pair.b.receive(None, wrap(room), 0, ignore=7).wait()
    assert (done.kind, done.peer, done.size, done.tag, done.data) == (
        "receive",
        pair.to_a,
        4 * count,
        7,
        2**63,
    )
    assert np.array_equal(room, np.append(sent, 0))
    assert sending.wait().size == 4 * count
    assert pair.a.link_to(pair.to_b) == link


def test_the_standard_librarys_buffers_and_structured_arrays_are_bytes(pair):
    room = bytearray(12)
    records = np.array([(1, 2.0)], dtype=[("Order", "i4"), ("price", "f8")])
    for message in (b"twelve bytes", array.array("i", [1, 2, 3]), records):
        pair.a.send(pair.to_b, message)
        pair.b.receive(pair.to_a, room).wait()
        assert room == bytes(message)


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    ("buffer", "error", "words"),
    [
        (b"bytes", BufferError, "read-only"),
        (OnlyDLPack(read_only(np.zeros(4))), BufferError, "read-only"),
        (np.zeros(8)[::2], BufferError, "not contiguous"),
        (np.zeros((2, 3)).T, BufferError, "not contiguous"),
        (OnlyDLPack(np.zeros(8)[::2]), BufferError, "not contiguous"),
        (np.array([[], 1], dtype=object), TypeError, "Python objects"),
        ("text", TypeError, "str has neither"),
    ],
)
def test_a_buffer_that_cannot_be_used_says_why(buffer, error, words):
    with sennit.Endpoint() as endpoint, pytest.raises(error, match=words):
        endpoint.receive(None, buffer)


def test_other_mistakes_are_named(pair):
    with pytest.raises(ValueError, match="there are: reusable"):
        pair.a.send(pair.to_b, b"", level="soon")
    with pytest.raises(ValueError, match="timeout"):
        pair.a.send(pair.to_b, b"", timeout=-1)
    with pytest.raises(sennit.InvalidArgument, match="peer"):
        pair.a.send(99, b"")
    with pytest.raises(sennit.InvalidArgument):
        pair.a.add_peer("sennit://12")
    with pytest.raises(sennit.InvalidArgument, match="SENNIT_LINKS"):
        sennit.Endpoint(settings={"SENNIT_LINKS": "pigeon"})
    pair.a.send(pair.to_b, b"too long")
    with pytest.raises(sennit.Error, match="8 bytes, and room for 3") as raised:
        pair.b.receive(None, bytearray(3)).wait()
    assert (raised.value.status, raised.value.peer) == (sennit.Status.TRUNCATED, pair.to_a)


def test_a_wait_that_times_out_leaves_the_operation_and_a_deadline_ends_it(pair):
    patient = pair.b.receive(None, bytearray(1))
    with pytest.raises(TimeoutError, match="not ended yet"):
        patient.wait(0.01)
    with pytest.raises(sennit.TimedOut):
        pair.b.receive(None, bytearray(1), 1, timeout=0.01).wait()
    pair.a.send(pair.to_b, b"x")
    assert patient.wait().size == 1
    assert not patient.cancel()


def test_probe_and_discard(pair):
    assert pair.b.probe(None, 3) is None
    for message in (b"one", b"three"):
        pair.a.send(pair.to_b, message, 3)
    pair.a.flush(level="delivered").wait()
    assert pair.b.probe(None, 3).size == 3
    assert (pair.b.discard(None, 3), pair.b.probe(None, 3)) == (2, None)


def test_threads_wait_side_by_side(pair):
    def trade(tag):
        room = np.zeros(1, np.int64)
        for number in range(300):
            pair.a.send(pair.to_b, np.array([number]), tag)
            pair.b.receive(None, room, tag).wait()
            pair.b.send(pair.to_a, room + tag, tag)
            pair.a.receive(None, room, tag).wait()
            assert room[0] == number + tag

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        blocked = pool.submit(pair.b.receive(None, bytearray(), 99).wait)
        list(pool.map(trade, range(4)))
        pair.a.send(pair.to_b, b"", 99)
        assert blocked.result().tag == 99


def test_more_sends_than_may_be_outstanding_need_no_waits(pair):
    count = 70_000
    room = np.zeros(count, np.int32)
    last = [pair.b.receive(None, room[i : i + 1]) for i in range(count)][-1]
    for number in range(count):
        pair.a.send(pair.to_b, number.to_bytes(4, "little"))
    last.wait()
    assert np.array_equal(room, np.arange(count))


def test_tasks_await_their_operations_while_the_loop_runs(pair):
    async def echo(tag):
        room = bytearray(100_000)
        await pair.b.receive(None, room, tag)
        await pair.b.send(pair.to_a, room, tag)

    async def main():
        echoes = asyncio.gather(*map(echo, range(20)))
        await asyncio.sleep(0.01)
        rooms = [bytearray(100_000) for _ in range(20)]
        for tag in reversed(range(20)):
            await pair.a.send(pair.to_b, bytes([tag]) * 100_000, tag)
        await asyncio.gather(echoes, *(pair.a.receive(None, room, tag) for tag, room in enumerate(rooms)))
        return rooms

    assert asyncio.run(main()) == [bytes([tag]) * 100_000 for tag in range(20)]


def test_a_port_and_peer_events(link):
    with sennit.Endpoint(listen="127.0.0.1:0", peer_events=True) as server:
        with sennit.Endpoint() as client:
            client.send(client.add_peer(f" {server.location}\n"), b"hello").wait()
            joined = server.next_event().wait()
            watch = server.watch(joined.peer)
        left = server.next_event().wait()
        assert (joined.kind, left.kind, left.status) == (
            "peer_joined",
            "peer_left",
            sennit.Status.PEER_CLOSED,
        )
        assert watch.wait().status == sennit.Status.PEER_CLOSED
        assert server.next_event().cancel()


def test_the_stubs_have_each_method_with_its_parameters():
    def parameters(function):
        return [each.arg for each in function.args.args[1:]], [each.arg for each in function.args.kwonlyargs]

    stubs = ast.parse((Path(sennit.__file__).parent / "_native.pyi").read_text())
    classes = [each for each in stubs.body if isinstance(each, ast.ClassDef) and each.name in sennit.__all__]
    assert len(classes) == 10
    for stub in classes:
        real = getattr(sennit, stub.name)
        if real is sennit.Status:
            assert {each.targets[0].id: each.value.value for each in stub.body} == {
                it.name: it.value for it in real
            }
            continue
        methods = {each.name: each for each in stub.body if not each.name.startswith("_")}
        assert set(methods) == {name for name in vars(real) if not name.startswith("_")}
        for name, method in methods.items():
            if not method.decorator_list:
                signature = re.sub(r"\\=?\d+", "None", getattr(real, name).__nb_signature__[0][0])
                assert parameters(method) == parameters(ast.parse(signature + ": ...").body[0]), name
