// Groups and their collectives.

#include <fmt/format.h>

#include "objects.hpp"

namespace sennit::python {
namespace {

using Which = Collective::Kind;

struct GroupObject : EndpointObject {
  GroupObject(const EndpointObject& whose, Group made) : EndpointObject(whose), group(made) {}
  GroupObject(const GroupObject&) = delete;
  GroupObject& operator=(const GroupObject&) = delete;
  ~GroupObject() = default;

  Group group;
  /// Destroys the group once the program has dropped it and its collectives have ended.
  std::shared_ptr<void> membership{
      nullptr, [whose = session().shared_from_this(), it = group](void*) {
        whose->tidy([&](Endpoint& endpoint) { (void)endpoint.destroy_group(it); });
      }};
};

/// A collective, as the arguments describe it.
class Posting {
 public:
  Posting(const GroupObject& group, Which kind, std::size_t root = 0) : group_(group), it_(group) {
    what_.kind = kind;
    what_.root = root;
  }

  /// Either may be None where this member does not use it.
  Posting& buffers(nb::handle source, nb::handle result) {
    if (!source.is_none()) {
      what_.source = it_.source().hold(source, "source");
      element_ = it_.source().element();
    }
    if (result.is_none()) return *this;
    what_.result = it_.target().hold_writable(result, "result");
    if (!source.is_none() && element_ != it_.target().element())
      throw nb::type_error(fmt::format("the source has {}, and the result has {}", element_.name(),
                                       it_.target().element().name())
                               .c_str());
    element_ = it_.target().element();
    return *this;
  }
  /// Without a result, the source is it.
  Posting& in_place_unless(nb::handle source, nb::handle result) {
    if (!result.is_none()) return buffers(source, result);
    buffers(nb::none(), source);
    what_.source = what_.result;
    return *this;
  }
  /// The root only reads it.
  Posting& broadcast_buffer(nb::handle buffer) {
    if (!is_root()) return buffers(nb::none(), buffer);
    const Bytes bytes = it_.source().hold(buffer, "buffer");
    what_.result = {const_cast<std::byte*>(bytes.data()), bytes.size()};
    return *this;
  }
  [[nodiscard]] bool is_root() const {
    return checked(group_.endpoint().members_of(group_.group)).rank == what_.root;
  }

  Posting& reduction(std::string_view name) {
    constexpr std::size_t reductions = static_cast<std::size_t>(ReduceOp::bit_xor) + 1;
    const auto op =
        static_cast<ReduceOp>(index_of(name, std::span(operator_names).first(reductions), "reduction"));
    // Any other operation keeps a byte at 0 or 1.
    const bool as_bytes = element_.kind == Element::Kind::boolean && op != ReduceOp::sum;
    const std::optional<DataType> type = as_bytes ? DataType::uint8 : element_.for_reductions();
    if (!type || element_size({op, *type}) == 0)
      throw nb::type_error(fmt::format("there is no '{}' of {}", name, element_.name()).c_str());
    what_.reduction = {op, *type};
    return *this;
  }

  /// In elements, by rank. None means equal blocks.
  Posting& counts(nb::handle of_source, nb::handle of_result) {
    what_.varying = !of_source.is_none() || !of_result.is_none();
    what_.source_blocks = source_blocks_ = blocks_of(of_source);
    what_.result_blocks = result_blocks_ = blocks_of(of_result);
    return *this;
  }

  OperationObject post(Timeout timeout) {
    const CollectiveOptions options{.context = it_.context(), .timeout = duration_of(timeout)};
    it_.pending->kept = group_.membership;
    return std::move(it_).post(std::max(what_.source.size(), what_.result.size()), [&](Endpoint& endpoint) {
      return endpoint.collective(group_.group, what_, options);
    });
  }

 private:
  [[nodiscard]] std::vector<Block> blocks_of(nb::handle counts) const {
    std::vector<Block> blocks;
    if (counts.is_none()) return blocks;
    std::size_t offset = 0;
    for (const std::uint64_t count : integers_of(counts, "counts")) {
      Block& block = blocks.emplace_back(Block{offset});
      if (__builtin_mul_overflow(count, element_.size, &block.size) ||
          __builtin_add_overflow(offset, block.size, &offset))
        throw nb::value_error("the counts add up to more than any buffer holds");
    }
    return blocks;
  }

  const GroupObject& group_;
  OperationObject it_;
  Collective what_;
  Element element_;
  std::vector<Block> source_blocks_;
  std::vector<Block> result_blocks_;
};

template <Which kind>
OperationObject elementwise(const GroupObject& self, nb::handle source, nb::handle result,
                            std::string_view op, Timeout timeout) {
  return Posting(self, kind).in_place_unless(source, result).reduction(op).post(timeout);
}

OperationObject reduce(const GroupObject& self, nb::handle source, nb::handle result, std::string_view op,
                       std::size_t root, Timeout timeout) {
  Posting posting(self, Which::reduce, root);
  return (posting.is_root() ? posting.in_place_unless(source, result) : posting.buffers(source, nb::none()))
      .reduction(op)
      .post(timeout);
}

nb::tuple shrink(const GroupObject& self, std::uint64_t id, Timeout timeout) {
  OperationObject it(self);
  const CollectiveOptions options{.context = it.context(), .timeout = duration_of(timeout)};
  Group made{};
  OperationObject posted = std::move(it).post(0, [&](Endpoint& endpoint) {
    const Result<Group> group = endpoint.shrink(self.group, id, options);
    if (group) made = *group;
    return group.status();
  });
  return nb::make_tuple(nb::cast(new GroupObject(self, made), nb::rv_policy::take_ownership),
                        std::move(posted));
}

GroupObject* create_group(const EndpointObject& self, const std::vector<PeerNumber>& members,
                          std::uint64_t id) {
  std::vector<Peer> peers(members.size());
  std::ranges::transform(members, peers.begin(), [](PeerNumber each) { return Peer{each}; });
  return new GroupObject(self, checked(self.endpoint().create_group(peers, id)));
}

std::vector<PeerNumber> members_of(const GroupObject& self) {
  const std::vector<Peer> peers = checked(self.endpoint().members_of(self.group)).peers;
  std::vector<PeerNumber> numbers(peers.size());
  std::ranges::transform(peers, numbers.begin(), [](Peer each) { return static_cast<PeerNumber>(each); });
  return numbers;
}

}  // namespace

void bind_groups(nb::module_& module, EndpointClass& endpoint) {
  using Self = const GroupObject&;
  const auto timeout = "timeout"_a = nb::none();
  const auto counts = "counts"_a = nb::none();
  const auto in_place = "result"_a = nb::none();
  const auto sum = "op"_a = "sum";
  const auto first = "root"_a = 0;

  nb::class_<GroupObject>(module, "Group", "Endpoints that start the same collectives in the same order.")
      .def_prop_ro("members", members_of, "The peers, by rank.")
      .def_prop_ro("rank", [](Self self) { return checked(self.endpoint().members_of(self.group)).rank; })
      .def(
          "barrier", [](Self self, Timeout limit) { return Posting(self, Which::barrier).post(limit); },
          nb::kw_only(), timeout)
      .def(
          "broadcast",
          [](Self self, nb::handle buffer, std::size_t root, Timeout limit) {
            return Posting(self, Which::broadcast, root).broadcast_buffer(buffer).post(limit);
          },
          "buffer"_a, nb::kw_only(), first, timeout)
      .def("reduce", reduce, "source"_a, in_place, nb::kw_only(), sum, first, timeout)
      .def("all_reduce", elementwise<Which::all_reduce>, "source"_a, in_place, nb::kw_only(), sum, timeout,
           "Without a result, it works in place.")
      .def("scan", elementwise<Which::scan>, "source"_a, in_place, nb::kw_only(), sum, timeout)
      .def("exclusive_scan", elementwise<Which::exclusive_scan>, "source"_a, in_place, nb::kw_only(), sum,
           timeout)
      .def(
          "reduce_scatter",
          [](Self self, nb::handle source, nb::handle result, std::string_view op, nb::handle each,
             Timeout limit) {
            return Posting(self, Which::reduce_scatter)
                .buffers(source, result)
                .reduction(op)
                .counts(each, nb::none())
                .post(limit);
          },
          "source"_a, "result"_a, nb::kw_only(), sum, counts, timeout)
      .def(
          "gather",
          [](Self self, nb::handle source, nb::handle result, std::size_t root, nb::handle each,
             Timeout limit) {
            return Posting(self, Which::gather, root)
                .buffers(source, result)
                .counts(nb::none(), each)
                .post(limit);
          },
          "source"_a, "result"_a.none(), nb::kw_only(), first, counts, timeout)
      .def(
          "scatter",
          [](Self self, nb::handle source, nb::handle result, std::size_t root, nb::handle each,
             Timeout limit) {
            return Posting(self, Which::scatter, root)
                .buffers(source, result)
                .counts(each, nb::none())
                .post(limit);
          },
          "source"_a.none(), "result"_a, nb::kw_only(), first, counts, timeout)
      .def(
          "all_gather",
          [](Self self, nb::handle source, nb::handle result, nb::handle each, Timeout limit) {
            return Posting(self, Which::all_gather)
                .buffers(source, result)
                .counts(nb::none(), each)
                .post(limit);
          },
          "source"_a, "result"_a, nb::kw_only(), counts, timeout)
      .def(
          "all_to_all",
          [](Self self, nb::handle source, nb::handle result, nb::handle sent, nb::handle received,
             Timeout limit) {
            if (sent.is_none() != received.is_none())
              throw nb::value_error("give both source_counts and result_counts, or neither");
            return Posting(self, Which::all_to_all)
                .buffers(source, result)
                .counts(sent, received)
                .post(limit);
          },
          "source"_a, "result"_a, nb::kw_only(), "source_counts"_a = nb::none(),
          "result_counts"_a = nb::none(), timeout)
      .def("shrink", shrink, "id"_a, nb::kw_only(), timeout,
           "Returns a group of the members that live, and the operation after which it can be used. All of "
           "them must call this.");

  endpoint.def("create_group", create_group, "members"_a, "id"_a, nb::rv_policy::take_ownership,
               "Each member gives the same endpoints in the same order, itself among them, and the same id.");
}

}  // namespace sennit::python
