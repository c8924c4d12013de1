import numpy as np
import pytest
import sennit


@pytest.fixture(params=["exposed", "allocated"])
def theirs(request, pair):
    """The second endpoint's region, and its 64 pages of 512 numbers."""
    if request.param == "allocated":
        region = pair.b.allocate(64 * 4096)
        values = np.frombuffer(region, np.int64).reshape(64, 512)
    else:
        values = np.zeros((64, 512), np.int64)
        region = pair.b.expose(values)
    values[:] = np.arange(values.size).reshape(values.shape)
    return region, values


def test_put_get_and_atomics(pair, theirs):
    region, values = theirs
    pair.a.put(pair.to_b, region.key, 8, np.array([10, 20]), data=5).wait()
    old = np.zeros(2, np.int64)
    pair.a.atomic(pair.to_b, region.key, 8, "sum", np.array([1, 2]), result=old).wait()
    pair.a.atomic(pair.to_b, region.key, 0, "swap_if_equal", np.array([7]), compare=np.array([0])).wait()
    read = np.zeros(4, np.int64)
    pair.a.get(pair.to_b, region.key, 0, read).wait()
    assert (old.tolist(), read.tolist(), values[0, :4].tolist()) == ([10, 20], [7, 11, 22, 3], [7, 11, 22, 3])
    notice = pair.b.next_event().wait()
    assert (notice.kind, notice.data, notice.size, notice.peer) == ("put_notice", 5, 16, pair.to_a)
    with pytest.raises(sennit.Error, match="not all within"):
        pair.a.get(pair.to_b, region.key, region.size, read).wait()


def test_an_atomic_of_the_wrong_type_says_so(pair):
    with pytest.raises(TypeError, match="no atomic 'bit_or' of float64"):
        pair.a.atomic(pair.to_b, 1, 0, "bit_or", np.zeros(1))
    with pytest.raises(TypeError, match="int32 and int64"):
        pair.a.atomic(pair.to_b, 1, 0, "sum", np.zeros(1, np.int32), result=np.zeros(1, np.int64))
    with pytest.raises(TypeError, match="this machine's form"):
        pair.a.atomic(pair.to_b, 1, 0, "sum", np.zeros(1, ">i8"))


@pytest.mark.parametrize("listed", [np.array, list])
def test_a_batch_moves_the_pages_that_are_selected(pair, theirs, listed):
    region, values = theirs
    here = np.zeros_like(values)
    ranges = listed([(4096 * page, 4096 * (63 - page), 4096) for page in range(64)])
    batch = pair.a.prepare(pair.a.expose(here, readable=False, writable=False), pair.to_b, region.key, ranges)
    assert batch.get(data=1).wait().size == here.nbytes
    assert np.array_equal(here, values[::-1])
    assert pair.b.next_event().wait().kind == "get_notice"
    here[:] = -1
    batch.put(listed([0, 1]), np.array([5, 6], np.uint8)).wait()
    assert (len(batch), np.flatnonzero((values == -1).any(axis=1)).tolist()) == (64, [57, 58])
    assert batch.get([]).wait().size == 0


def test_mistakes_in_a_batch_are_named(pair):
    local = pair.a.expose(bytes(100), writable=False)
    for ranges, error, words in [
        (np.zeros((2, 3)), TypeError, "integers, and not float64"),
        (np.zeros((3, 2), np.int64), ValueError, "rows of 3"),
        ([(0, 0)], ValueError, "rows of 3"),
        (np.array([[0, -1, 1]]), ValueError, "negative"),
        ([(0, 0, 1), (99, 0, 2)], sennit.Error, "range 1 has 2 bytes at 99"),
    ]:
        with pytest.raises(error, match=words):
            pair.a.prepare(local, pair.to_b, 1, ranges)
    batch = pair.a.prepare(local, pair.to_b, 1, [(0, 0, 1)])
    with pytest.raises(BufferError, match="read-only"):
        batch.get()
    with pytest.raises(IndexError, match="index 4294967296"):
        batch.put([2**32])
    with pytest.raises(ValueError, match="another endpoint"):
        pair.b.prepare(local, pair.to_a, 1, [])
    with pytest.raises(BufferError, match="read-only"):
        pair.a.expose(bytes(1))


def test_a_region_holds_its_buffer_until_it_is_revoked(pair):
    buffer = bytearray(8)
    with pair.b.expose(buffer) as region, pytest.raises(BufferError):
        buffer.clear()
    buffer.clear()
    for key in (region.key, pair.b.expose(bytearray(8)).key):
        with pytest.raises(sennit.Error) as raised:
            pair.a.put(pair.to_b, key, 0, b"x").wait()
        assert raised.value.status == sennit.Status.BAD_KEY


def test_notices_wait_in_order_for_a_program_that_is_late(pair):
    region = pair.b.allocate(8)
    puts = [pair.a.put(pair.to_b, region.key, 0, b"x", data=number) for number in range(5000)]
    assert [pair.b.next_event().wait().data for _ in puts] == list(range(5000))
