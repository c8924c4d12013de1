#pragma once

// Times 64 MiB from one process's GPU memory to another's, by each path, beside the driver's own copy.

#include <chrono>
#include <cstring>

#include "driver.hpp"
#include "processes.hpp"
#include "sennit/sennit.hpp"

namespace sennit::test {

class Transfers {
 public:
  /// Over these links, from the `first` GPU to the next one.
  static void run(const char* links, int first) {
    setenv("SENNIT_LINKS", links, 1);
    std::array<int, 2> line{};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, line.data()) == 0, "socketpair");
    const pid_t sender = spawn([&] { Transfers(line[0], first, false).run_all(links); });
    Transfers(line[1], (first + 1) % count_gpus(), true).run_all(links);
    require(status_of(sender) == 0, "the sender");
  }

 private:
  static constexpr std::size_t size = 64 << 20;
  static constexpr int rounds = 3;

  Transfers(int line, int gpu, bool receives) : receives_(receives), memory_(size, gpu) {
    std::array<std::byte, Address::size> theirs{};
    require(write(line, endpoint_.address().bytes().data(), theirs.size()) > 0 &&
                read(line, theirs.data(), theirs.size()) > 0,
            "meeting");
    peer_ = endpoint_.add_peer(Address::from_bytes(theirs).value()).value();
  }

  void run_all(const char* links) {
    const double copy = receives_ ? time_driver() : 0;
    const auto report = [&](const char* what, const auto& transfer) {
      const double seconds = measure(transfer);
      if (receives_)
        std::printf("ok  %s, to GPU %d: %s, %.1f GB/s, %.2f of cudaMemcpy within that GPU\n", links,
                    memory_.gpu, what, size / seconds / 1e9, copy / seconds);
    };
    const auto message = [&] {
      finish(receives_ ? endpoint_.receive(peer_, 1, memory_.bytes, counted<ReceiveOptions>())
                       : endpoint_.send(peer_, 1, memory_.bytes, counted<SendOptions>()));
    };
    report("a staged message", message);
    const Key key = endpoint_.expose(memory_.bytes, {.key = Key{1}}).value();
    report("a message between regions", message);
    report("a get", [&] {
      if (receives_) finish(endpoint_.get(peer_, {key}, memory_.bytes, counted<RemoteOptions>()));
    });
    std::vector<Range> pages;
    for (std::uint64_t at = 0; at < size; at += 1 << 20) pages.push_back({at, at, 1 << 20});
    const Batch batch = endpoint_.prepare(key, peer_, key, pages).value();
    report("a batch of 1 MiB ranges", [&] {
      if (receives_) finish(endpoint_.get(batch, {}, counted<RemoteOptions>()));
    });
    require(endpoint_.close().ok(), "closing");
  }

  template <typename Work>
  static double seconds_for(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  [[nodiscard]] double time_driver() const {
    const OnGpu other(size, memory_.gpu);
    const InContext current(memory_.gpu);
    double best = 1e9;
    for (int round = 0; round < rounds; ++round) {
      best = std::min(best, seconds_for([&] {
                        call_driver("cuMemcpy", memory_.bytes.data(), other.bytes.data(), size);
                        call_driver("cuCtxSynchronize");
                      }));
    }
    return best;
  }

  /// The best of some rounds. New bytes are written just before, and checked after.
  template <typename Transfer>
  double measure(const Transfer& transfer) {
    std::vector<std::byte> bytes(size);
    ++seed_;
    for (std::uint64_t at = 0; at < size; at += sizeof at) {
      const std::uint64_t word = at * seed_;
      std::memcpy(&bytes[at], &word, sizeof word);
    }
    if (!receives_) memory_.start_to_fill(bytes);
    double best = 1e9;
    for (int round = 0; round < rounds; ++round) {
      meet();
      best = std::min(best, seconds_for(transfer));
      meet();
      require(!receives_ || round > 0 || contents_of(memory_.bytes, memory_.gpu) == bytes,
              "the bytes that came");
    }
    return best;
  }

  void meet() {
    require(endpoint_.inject(peer_, 0, {}).ok(), "an inject");
    finish(endpoint_.receive(peer_, 0, MutableBytes(), counted<ReceiveOptions>()));
  }

  template <typename Options>
  Options counted() {
    Options options;
    options.quiet = true;
    options.counter = &ended_;
    return options;
  }

  void finish(const Status& posted) {
    require(posted.ok() && endpoint_.wait(ended_, ++posted_, forever).ok() && ended_.failed == 0,
            "an operation");
  }

  bool receives_;
  OnGpu memory_;
  Counter ended_;
  Endpoint endpoint_ = Endpoint::open().value();
  Peer peer_{};
  std::uint64_t posted_ = 0;
  std::uint64_t seed_ = 0;
};

}  // namespace sennit::test
