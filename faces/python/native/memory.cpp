// Regions, one-sided operations and batches.

#include <fmt/format.h>

#include "objects.hpp"

namespace sennit::python {
namespace {

/// Revokes its region when neither the program nor a batch uses it any more.
struct Registration {
  explicit Registration(Session& whose) : session(whose.shared_from_this()) {}
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() { revoke(); }

  void revoke() noexcept {
    if (std::exchange(registered, false))
      session->tidy([&](Endpoint& endpoint) { (void)endpoint.revoke(key); });
  }

  std::shared_ptr<Session> session;
  Buffer buffer;
  MutableBytes memory;
  Key key{};
  bool read_only = false;
  bool registered = false;
};

struct RegionObject : EndpointObject {
  explicit RegionObject(const EndpointObject& whose) : EndpointObject(whose) {}
  std::shared_ptr<Registration> registration = std::make_shared<Registration>(session());
};
struct ExposedObject : RegionObject {
  using RegionObject::RegionObject;
};
/// It has no revoke(), which would free the memory under the arrays that are made of it.
struct AllocatedObject : RegionObject {
  using RegionObject::RegionObject;
};

RegionOptions region_options(bool readable, bool writable, std::optional<std::uint64_t> key) {
  return {.readable = readable, .writable = writable, .key = key ? std::optional(Key{*key}) : std::nullopt};
}

ExposedObject expose(const EndpointObject& self, nb::handle buffer, bool readable, bool writable,
                     std::optional<std::uint64_t> key) {
  ExposedObject region(self);
  Registration& it = *region.registration;
  const Bytes bytes = writable ? it.buffer.hold_writable(buffer, "buffer") : it.buffer.hold(buffer, "buffer");
  it.memory = {const_cast<std::byte*>(bytes.data()), bytes.size()};
  it.read_only = !it.buffer.writable();
  it.key = checked(self.endpoint().expose(it.memory, region_options(readable, writable, key)));
  it.registered = true;
  return region;
}

void revoke(const ExposedObject& region) {
  region.registration->revoke();
  region.registration->buffer.release();
}

AllocatedObject allocate(const EndpointObject& self, std::size_t size, bool readable, bool writable,
                         std::optional<std::uint64_t> key) {
  AllocatedObject region(self);
  Endpoint& endpoint = self.endpoint();
  const Allocated made =
      checked(without_gil([&] { return endpoint.allocate(size, region_options(readable, writable, key)); }));
  region.registration->memory = made.memory;
  region.registration->key = made.key;
  region.registration->registered = true;
  return region;
}

int export_allocated(PyObject* self, Py_buffer* view, int flags) {
  const MutableBytes memory = nb::inst_ptr<AllocatedObject>(self)->registration->memory;
  return PyBuffer_FillInfo(view, self, memory.data(), std::ssize(memory), 0, flags);
}

OperationObject put(const EndpointObject& self, PeerNumber peer, std::uint64_t key, std::uint64_t offset,
                    nb::handle source, Data data, Timeout timeout) {
  OperationObject it(self);
  const Bytes bytes = it.source().hold(source, "source");
  const RemoteOptions options{.context = it.context(), .data = data, .timeout = duration_of(timeout)};
  return std::move(it).post(bytes.size(), [&](Endpoint& endpoint) {
    return endpoint.put(Peer{peer}, {Key{key}, offset}, bytes, options);
  });
}

OperationObject get(const EndpointObject& self, PeerNumber peer, std::uint64_t key, std::uint64_t offset,
                    nb::handle buffer, Timeout timeout) {
  OperationObject it(self);
  const MutableBytes room = it.target().hold_writable(buffer, "buffer");
  const RemoteOptions options{.context = it.context(), .timeout = duration_of(timeout)};
  return std::move(it).post(room.size(), [&](Endpoint& endpoint) {
    return endpoint.get(Peer{peer}, {Key{key}, offset}, room, options);
  });
}

OperationObject atomic(const EndpointObject& self, PeerNumber peer, std::uint64_t key, std::uint64_t offset,
                       std::string_view op, nb::handle operand, nb::handle compare, nb::handle result,
                       Data data, Timeout timeout) {
  OperationObject it(self);
  Buffer compared;
  Atomic what{.op = static_cast<AtomicOp>(index_of(op, operator_names, "atomic operation"))};
  std::optional<Element> element;
  const auto agree = [&](const Buffer& buffer) {
    if (element.value_or(buffer.element()) != buffer.element())
      throw nb::type_error(
          fmt::format("the buffers have different types: {} and {}", element->name(), buffer.element().name())
              .c_str());
    element = buffer.element();
  };
  MutableBytes old;
  if (!operand.is_none()) {
    what.operand = it.source().hold(operand, "operand");
    agree(it.source());
  }
  if (!compare.is_none()) {
    what.compare = compared.hold(compare, "value to compare");
    agree(compared);
  }
  if (!result.is_none()) {
    old = it.target().hold_writable(result, "result");
    agree(it.target());
  }
  if (!element) throw nb::type_error("an atomic operation needs an operand, or a result for 'read'");
  const std::optional<AtomicType> type = element->for_atomics();
  if (!type || atomic_size(what.op, *type) == 0)
    throw nb::type_error(fmt::format("there is no atomic '{}' of {}", op, element->name()).c_str());
  what.type = *type;
  const RemoteOptions options{.context = it.context(), .data = data, .timeout = duration_of(timeout)};
  const Remote at{Key{key}, offset};
  return std::move(it).post(0, [&](Endpoint& endpoint) {
    return result.is_none() ? endpoint.atomic(Peer{peer}, at, what, options)
                            : endpoint.fetch_atomic(Peer{peer}, at, what, old, options);
  });
}

struct BatchObject : RegionObject {
  BatchObject(const RegionObject& local, Batch made, std::size_t ranges)
      : RegionObject(local), batch(made), size(ranges) {}
  BatchObject(const BatchObject&) = delete;
  BatchObject& operator=(const BatchObject&) = delete;
  ~BatchObject() {
    session().tidy([&](Endpoint& endpoint) { (void)endpoint.release(batch); });
  }

  Batch batch;
  std::size_t size;
};

BatchObject* prepare(const EndpointObject& self, const RegionObject& local, PeerNumber peer,
                     std::uint64_t key, nb::handle ranges) {
  if (local.owner != self.owner) throw nb::value_error("the local region is another endpoint's");
  if (!local.registration->registered) fail({Errc::bad_key, "the local region has been revoked"});
  const std::vector<std::uint64_t> numbers = integers_of(ranges, "ranges", 3);
  const std::span listed(reinterpret_cast<const Range*>(numbers.data()), numbers.size() / 3);
  Endpoint& endpoint = self.endpoint();
  const Batch batch = checked(
      without_gil([&] { return endpoint.prepare(local.registration->key, Peer{peer}, Key{key}, listed); }));
  return new BatchObject(local, batch, listed.size());
}

std::optional<std::vector<std::uint32_t>> indices_of(nb::handle object, const BatchObject& batch) {
  if (object.is_none()) return std::nullopt;
  const std::vector<std::uint64_t> numbers = integers_of(object, "indices");
  if (const auto last = std::ranges::max_element(numbers); last != numbers.end() && *last >= batch.size)
    throw nb::index_error(
        fmt::format("index {} is selected, and the batch has {} ranges", *last, batch.size).c_str());
  return std::vector<std::uint32_t>(numbers.begin(), numbers.end());
}

template <bool gets>
OperationObject transfer(const BatchObject& self, nb::handle indices, nb::handle remote_indices, Data data,
                         Timeout timeout) {
  if (gets && self.registration->read_only)
    throw nb::buffer_error("the local region is read-only, and has to be written");
  OperationObject it(self);
  it.pending->kept = self.registration;
  const auto here = indices_of(indices, self);
  const auto there = indices_of(remote_indices, self);
  const Selection selection{here, there};
  const RemoteOptions options{.context = it.context(), .data = data, .timeout = duration_of(timeout)};
  return std::move(it).post(SIZE_MAX, [&](Endpoint& endpoint) {
    return gets ? endpoint.get(self.batch, selection, options) : endpoint.put(self.batch, selection, options);
  });
}

}  // namespace

void bind_memory(nb::module_& module, EndpointClass& endpoint) {
  nb::class_<RegionObject>(module, "Region",
                           "Registered memory. It is revoked when nothing refers to it any more.")
      .def_prop_ro("key",
                   [](const RegionObject& it) { return static_cast<std::uint64_t>(it.registration->key); })
      .def_prop_ro("size", [](const RegionObject& it) { return it.registration->memory.size(); });
  nb::class_<ExposedObject, RegionObject>(module, "Exposed", "A region that is a buffer of the program's.")
      .def("revoke", revoke, "When this returns, nothing touches the buffer.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](const ExposedObject& it, const nb::args&) { revoke(it); });
  static const std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(export_allocated)}, {}}};
  const nb::class_<AllocatedObject, RegionObject> allocated(
      module, "Allocated", "A region of zeroed memory that local peers map. It has the buffer protocol.",
      nb::type_slots(slots.data()));

  nb::class_<BatchObject>(module, "Batch",
                          "Ranges that move between a local region and a peer's, as one operation.")
      .def("__len__", [](const BatchObject& it) { return it.size; })
      .def("get", transfer<true>, "indices"_a = nb::none(), "remote_indices"_a = nb::none(), nb::kw_only(),
           "data"_a = nb::none(), "timeout"_a = nb::none(),
           "Reads the ranges with these indices, or all. With data, the peer gets a notice when they have "
           "been read.")
      .def("put", transfer<false>, "indices"_a = nb::none(), "remote_indices"_a = nb::none(), nb::kw_only(),
           "data"_a = nb::none(), "timeout"_a = nb::none(),
           "Writes the ranges with these indices, or all. With data, the peer gets a notice when they have "
           "landed.");

  endpoint
      .def("expose", expose, "buffer"_a, nb::kw_only(), "readable"_a = true, "writable"_a = true,
           "key"_a = nb::none(),
           "Lets peers that know the key read and write a buffer. Keep the region for as long as they may.")
      .def("allocate", allocate, "size"_a, nb::kw_only(), "readable"_a = true, "writable"_a = true,
           "key"_a = nb::none(),
           "Makes a region that local peers reach with one copy, and without this process.")
      .def("put", put, "peer"_a, "key"_a, "offset"_a, "source"_a, nb::kw_only(), "data"_a = nb::none(),
           "timeout"_a = nb::none(), "Writes a buffer to a peer's region, at an offset in bytes.")
      .def("get", get, "peer"_a, "key"_a, "offset"_a, "buffer"_a, nb::kw_only(), "timeout"_a = nb::none(),
           "Fills a buffer from a peer's region, at an offset in bytes.")
      .def("atomic", atomic, "peer"_a, "key"_a, "offset"_a, "op"_a, "operand"_a = nb::none(), nb::kw_only(),
           "compare"_a = nb::none(), "result"_a = nb::none(), "data"_a = nb::none(), "timeout"_a = nb::none(),
           "Applies op to elements of a peer's region, whose type is the operand's. result gets their old "
           "values.")
      .def("prepare", prepare, "local"_a, "peer"_a, "key"_a, "ranges"_a, nb::rv_policy::take_ownership,
           "Makes a batch of rows of (local offset, remote offset, size), in bytes.");
}

}  // namespace sennit::python
