// Small parallel programs whose results do not depend on timing, so that a sequential model can judge them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/limits.hpp"
#include "sim/dice.hpp"

namespace sennit::sim {

/// Each rank exposes a zone to each other rank, which only that one and its calls touch.
inline constexpr std::size_t zone_signal = 0;
inline constexpr std::size_t zone_sum = 8;
inline constexpr std::size_t zone_data = 16;
inline constexpr std::size_t zone_size = zone_data + 12'000;

struct Instruction {
  enum class Code : std::uint8_t {
    inject,
    send,
    receive,
    put,
    get,
    fetch_add,
    flush,
    call,          ///< Its handler does a `use_zone`, and replies with what that saw.
    use_zone,      ///< Reads the zone that `peer` uses, and overwrites its data.
    await_signal,  ///< Polls until the signal in that zone is `value`.
    wait_remote,   ///< For the one-sided operations, flushes, calls and fenced sends so far.
    wait_sends,
    wait_receives,
    compute,  ///< Makes no call for `value` milliseconds.
    join,     ///< Makes no call until `peer` has ended, as in a launcher's barrier.
    close,
    exit,
    abort,
  };

  Code code;
  std::size_t peer = 0;
  std::uint64_t value = 0;  ///< A tag, an offset, a signal's value or a time.
  std::size_t size = 0;
  std::uint64_t number = 0;  ///< Unique, and the seed of the bytes that it carries.
  bool blocking = false;
  bool any_source = false;
  bool fence = false;
  bool signal = false;  ///< Adds 1 to the zone's signal.
  bool bad_key = false;
  bool judged = true;  ///< False if how it ends depends on timing.
};

struct Program {
  std::vector<std::vector<Instruction>> ranks;
  Limits limits;
};

/// How an instruction ends. A peer's going is `peer_closed`, however it went.
struct Outcome {
  Errc status = Errc::ok;
  std::uint64_t digest = 0;  ///< Of the bytes that it brought.

  friend bool operator==(const Outcome&, const Outcome&) = default;
};

/// By the instruction's number.
using Outcomes = std::map<std::uint64_t, Outcome>;

Program generate(Dice& dice);
std::string list(const Program& program);

/// What the instruction with that number carries. It is valid for ever.
Bytes payload(std::uint64_t number, std::size_t size);
std::uint64_t digest_of(Bytes bytes);
/// Does a `use_zone`, and returns its digest.
std::uint64_t use_zone(MutableBytes zone, std::uint64_t number);

}  // namespace sennit::sim
