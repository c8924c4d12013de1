// Flooding consensus with early stopping. In each round every PE tells all whom it holds to be absent. One
// that hears from the same PEs twice running knows all that anyone does: it says so in the next round, and
// stops.

#include "collective/agreement.hpp"

namespace sennit::shmem {
namespace {

/// A byte for each PE, not 0 if it is absent, and then one for each Mark.
using Ballot = std::vector<std::byte>;
enum Mark : std::size_t {
  for_barrier,
  for_team,
  surprised,  ///< By an absence that its program has not acknowledged.
  last_word,
  marks
};
constexpr std::byte yes{1};
constexpr std::uint64_t round_mask = (1 << 24) - 1;

std::uint64_t tag_of(std::uint64_t agreement) { return agreement_tags | (agreement & 0xffffffff) << 24; }

/// Waits for a batch that concerns one PE. False if that PE has gone first.
bool await_from(Job& job, Batch& batch, int pe) {
  return static_cast<bool>(job.settle_unless(
      batch, [&] { return job.failures.of(pe); },
      [&] { return "in a meeting of the survivors for PE " + std::to_string(pe); }));
}

class Rounds {
 public:
  explicit Rounds(Job& job) : job_(job), tag_(tag_of(job.agreements++)), own_(job.pes.size() + marks) {
    // Nobody receives the messages of the last rounds.
    while (const Result<Claim> stale = job.endpoint.claim(any_peer, tag_of(job.agreements - 3), round_mask))
      (void)job.endpoint.discard(*stale);
    for (int pe = 0; pe < job.size; ++pe) {
      if (pe != job.me && job.failures.of(pe)) present_.push_back(pe);
    }
    // A directed receive outlives a PE that exits.
    if (job.agreements == 1) {
      for (const int pe : present_) (void)job.endpoint.watch(job.pe(pe).peer);
    }
  }

  [[nodiscard]] bool says(Mark mark) const { return own_[job_.pes.size() + mark] == yes; }

  /// Returns the survivors.
  std::vector<int> run(Mark purpose) {
    tell();
    listen();
    set(purpose);
    if (job_.failures.any_unacknowledged()) set(surprised);
    std::fill(own_.begin(), own_.end() - marks, yes);
    own_[static_cast<std::size_t>(job_.me)] = {};
    for (const int pe : present_) own_[static_cast<std::size_t>(pe)] = {};
    // The first ballots could differ by a PE that died as it spoke, so this round starts the count.
    for (std::size_t heard = own_.size(); !says(last_word); heard = present_.size()) {
      tell();
      listen();
      if (present_.size() == heard) set(last_word);
    }
    tell();
    std::vector<int> survivors;
    for (int pe = 0; pe < job_.size; ++pe) {
      if (own_[static_cast<std::size_t>(pe)] == yes) {
        (void)job_.failures.note(pe, Errc::peer_died);
      } else {
        survivors.push_back(pe);
      }
    }
    return survivors;
  }

 private:
  void set(Mark mark) { own_[job_.pes.size() + mark] = yes; }

  void tell() {
    ++tag_;
    std::vector<Batch> sends(present_.size());
    for (std::size_t i = 0; i < sends.size(); ++i) {
      auto options = sends[i].options<SendOptions>();
      // No round may reach one PE while an earlier one could still be lost to another.
      options.level = Level::arrived;
      (void)job_.post(sends[i], present_[i],
                      [&] { return job_.endpoint.send(job_.pe(present_[i]).peer, tag_, own_, options); });
    }
    for (std::size_t i = 0; i < sends.size(); ++i) await_from(job_, sends[i], present_[i]);
  }

  void listen() {
    std::erase_if(present_, [&, theirs = Ballot(own_.size())](int pe) mutable {
      Batch batch;
      const auto options = batch.options<ReceiveOptions>();
      if (!job_.post(batch, pe,
                     [&] { return job_.endpoint.receive(job_.pe(pe).peer, tag_, theirs, options); }) ||
          !await_from(job_, batch, pe))
        return true;
      std::ranges::transform(own_, theirs, own_.begin(), std::bit_or());
      return false;
    });
  }

  Job& job_;
  std::uint64_t tag_;
  Ballot own_;
  std::vector<int> present_;
};

}  // namespace

// One PE may have learnt of a failure and be making a team while another is still in a barrier. The barrier
// then fails, and the team waits for that PE to come to it too.

std::vector<int> agree_on_survivors(Job& job) {
  for (;;) {
    Rounds rounds(job);
    std::vector<int> survivors = rounds.run(for_team);
    if (!rounds.says(for_barrier)) return survivors;
  }
}

Outcome sync_survivors(Job& job) {
  if (const Outcome known = job.failures.unacknowledged(); !known) return known;
  Rounds rounds(job);
  rounds.run(for_barrier);
  return rounds.says(for_team) || rounds.says(surprised) ? job.failures.since(0) : Outcome();
}

}  // namespace sennit::shmem
