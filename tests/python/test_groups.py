import numpy as np
import pytest
import sennit


@pytest.fixture
def endpoints(link):
    made = [sennit.Endpoint() for _ in range(3)]
    yield made
    for endpoint in made:
        endpoint.abort()


@pytest.fixture
def groups(endpoints):
    return [each.create_group([each.add_peer(other.address) for other in endpoints], 7) for each in endpoints]


def at_each(groups, start, room):
    """Returns each member's result."""
    results = [np.zeros(room(rank) if callable(room) else room, np.int32) for rank in range(len(groups))]
    for operation in [start(group, group.rank, results[group.rank]) for group in groups]:
        operation.wait()
    return [result.tolist() for result in results]


def own(rank, count=1):
    return np.arange(count, dtype=np.int32) + 10 * (rank + 1)


def test_reductions(groups):
    assert at_each(groups, lambda g, r, out: g.all_reduce(own(r, 2), out), 2) == [[60, 63]] * 3
    assert at_each(groups, lambda g, r, out: g.reduce(own(r), out, op="max", root=1), 1) == [[0], [30], [0]]
    assert at_each(groups, lambda g, r, out: g.scan(own(r), out), 1) == [[10], [30], [60]]
    assert at_each(groups, lambda g, r, out: g.exclusive_scan(own(r), out), 1) == [[0], [10], [30]]
    scattered = at_each(
        groups, lambda g, r, out: g.reduce_scatter(own(r, 3), out, counts=range(3)), lambda r: r
    )
    assert scattered == [[], [60], [63, 66]]


def test_movements(groups):
    at_each(groups, lambda g, r, out: g.barrier(), 0)
    assert at_each(groups, lambda g, r, out: g.broadcast(out if r else b"\1\0\0\0"), 1) == [[0], [1], [1]]
    assert at_each(groups, lambda g, r, out: g.gather(own(r), None if r else out), 3)[0] == [10, 20, 30]
    assert at_each(groups, lambda g, r, out: g.scatter(None if r else own(0, 3), out), 1) == [
        [10],
        [11],
        [12],
    ]
    assert (
        at_each(groups, lambda g, r, out: g.all_gather(own(r, r), out, counts=[0, 1, 2]), 3)
        == [[20, 30, 31]] * 3
    )
    assert at_each(groups, lambda g, r, out: g.all_to_all(own(r, 3), out), 3)[1] == [11, 21, 31]


@pytest.mark.parametrize(
    "dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g", "c8", "c16", "G"]
)
def test_each_type_is_reduced_in_place_as_itself(groups, dtype):
    values = [np.array([rank + 1, 5], dtype) for rank in range(3)]
    for operation in [
        group.all_reduce(each, op="product") for group, each in zip(groups, values, strict=True)
    ]:
        operation.wait()
    assert [each.tolist() for each in values] == [[6, 125]] * 3


def test_a_wrong_type_or_size_says_so(groups):
    group = groups[0]
    with pytest.raises(TypeError, match="source has float32, and the result has float64"):
        group.all_reduce(np.zeros(2, np.float32), np.zeros(1))
    with pytest.raises(TypeError, match="no 'min' of complex128"):
        group.all_reduce(np.zeros(1, complex), op="min")
    with pytest.raises(TypeError, match="no 'sum' of bool"):
        group.all_reduce(np.zeros(1, bool))
    with pytest.raises(ValueError, match="'mean' is no reduction"):
        group.all_reduce(np.zeros(1), op="mean")
    with pytest.raises(ValueError, match="3 equal blocks"):
        group.all_gather(np.zeros(1), np.zeros(2))


def test_survivors_shrink_after_a_death(endpoints, groups):
    for operation in [group.barrier() for group in groups]:
        operation.wait()
    survivors = groups[:2]
    operations = [group.all_reduce(np.ones(1)) for group in survivors]
    endpoints[2].abort()
    for group, operation in zip(survivors, operations, strict=True):
        with pytest.raises(sennit.PeerError) as raised:
            operation.wait()
        assert raised.value.peer == group.members[2]
    shrunk, agreements = zip(*(group.shrink(8) for group in survivors), strict=True)
    for agreement in agreements:
        agreement.wait()
    assert at_each(shrunk, lambda g, r, out: g.all_reduce(own(r), out), 1) == [[30], [30]]
