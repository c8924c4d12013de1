import asyncio

import numpy as np
import pytest
import sennit


@pytest.mark.parametrize("size", [0, 10, 3 << 20])
def test_a_handlers_result_is_the_reply(pair, size):
    seen = []

    def reverse(call):
        seen.append((call.peer, call.data))
        return call.message[::-1]

    pair.b.set_handler(1, reverse)
    message, reply = np.random.default_rng(1).bytes(size), bytearray(size)
    assert pair.a.call(pair.to_b, 1, message, reply, data=9).wait().size == size
    assert (reply, seen) == (message[::-1], [(pair.to_a, 9)])


def test_a_handler_may_wait_for_operations_of_its_own_endpoint(pair):
    secret = pair.a.expose(b"secret", writable=False)

    def fetch(call):
        room = bytearray(6)
        pair.b.get(call.peer, call.data, 0, room).wait()
        return room

    pair.b.set_handler(1, fetch)
    reply = bytearray(6)
    pair.a.call(pair.to_b, 1, b"", reply, data=secret.key).wait()
    assert reply == b"secret"


@pytest.mark.parametrize("handler", [lambda call: 1 / 0, lambda call: "no buffer"])
def test_a_handler_that_raises_fails_its_call_and_is_logged(pair, caplog, handler):
    pair.b.set_handler(1, handler)
    with pytest.raises(sennit.Error) as raised:
        pair.a.call(pair.to_b, 1, b"").wait()
    assert raised.value.status == sennit.Status.HANDLER_FAILED
    assert "has raised" in caplog.text
    pair.b.set_handler(1, None)
    with pytest.raises(sennit.Error, match="no handler"):
        pair.a.call(pair.to_b, 1, b"").wait()


def test_coroutine_handlers_run_side_by_side_on_the_loop(pair):
    async def main():
        all_here = asyncio.Event()
        callers = []

        async def meet(call):
            callers.append(call.data)
            if len(callers) == 3:
                all_here.set()
            await all_here.wait()
            return bytes([call.data])

        pair.b.set_handler(1, meet)
        replies = [bytearray(1) for _ in range(3)]
        await asyncio.gather(*(pair.a.call(pair.to_b, 1, b"", replies[i], data=i) for i in range(3)))
        return replies

    assert asyncio.run(main()) == [b"\0", b"\1", b"\2"]
    with pytest.raises(sennit.Error) as raised:
        pair.a.call(pair.to_b, 1, b"").wait()
    assert raised.value.status == sennit.Status.HANDLER_FAILED


def test_a_handler_that_cannot_be_called_fails_only_its_call(pair):
    async def takes_no_call():
        pass

    async def main():
        pair.b.set_handler(1, takes_no_call)
        pair.b.set_handler(2, lambda call: None)
        with pytest.raises(sennit.Error) as failure:
            await pair.a.call(pair.to_b, 1, b"", timeout=10)
        assert failure.value.status == sennit.Status.HANDLER_FAILED
        await pair.a.call(pair.to_b, 2, b"", timeout=10)

    asyncio.run(main())
