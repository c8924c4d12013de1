"""CUDA tensors, whose memory is the mock driver's, which the CPU cannot touch."""

import ctypes
import os

import numpy as np
import pytest
import sennit

os.environ["TEST_GPU_GUARDED"] = "1"
cuda = ctypes.CDLL("libcuda.so.1")
pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(name, *arguments):
    assert getattr(cuda, name)(*arguments) == 0


class Tensor:
    """Of bytes. Its stream has been told to fill it, and does that only when it is waited for."""

    def __init__(self, size, value):
        context, self.data = ctypes.c_void_p(), ctypes.c_void_p()
        self.host, self.size, self.value = np.zeros(size, np.uint8), ctypes.c_size_t(size), value
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        call("cuCtxPushCurrent_v2", context)
        call("cuMemAlloc_v2", ctypes.byref(self.data), self.size)
        call("cuPointerSetAttribute", ctypes.byref(ctypes.c_uint(1)), 6, self.data)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None, max_version=None):
        if stream == 1:
            call("cuMemsetD8Async", self.data, self.value, self.size, None)
        capsule = self.host.__dlpack__()
        # A DLTensor starts with its address and its kind of device.
        fields = (ctypes.c_uint64 * 2).from_address(pointer_in(capsule, b"dltensor"))
        fields[:] = [self.data.value, 2]
        return capsule

    def read(self):
        call("cuMemcpy", ctypes.c_void_p(self.host.ctypes.data), self.data, self.size)
        return set(self.host.tolist())


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_a_message_waits_for_the_streams_of_both_tensors(pair, size):
    target = Tensor(size, 1)
    received = pair.b.receive(pair.to_a, target)
    pair.a.send(pair.to_b, Tensor(size, 7)).wait()
    received.wait()
    assert target.read() == {7}


def test_a_region_and_a_source_may_be_tensors(pair):
    target = Tensor(1 << 20, 1)
    region = pair.b.expose(target)
    pair.a.put(pair.to_b, region.key, 0, Tensor(1 << 19, 7)).wait()
    assert target.read() == {1, 7}


def test_what_only_claims_to_be_on_a_gpu_is_refused(pair):
    tensor = Tensor(8, 1)
    tensor.data = ctypes.c_void_p(4096)
    tensor.__dlpack_device__ = lambda: (10, 0)
    with pytest.raises(BufferError, match="cannot reach"):
        pair.a.send(pair.to_b, tensor)


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_a_reply_on_a_gpu_fails_its_call(pair, size):
    pair.b.set_handler(1, lambda call: Tensor(size, 1))
    with pytest.raises(sennit.Error) as raised:
        pair.a.call(pair.to_b, 1, b"", timeout=10).wait()
    assert raised.value.status == sennit.Status.HANDLER_FAILED
