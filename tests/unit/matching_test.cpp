// The hashed queues against a linear model. RapidCheck prints the seed that fails; RC_PARAMS=seed=N replays
// it.

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <list>
#include <random>

#include "engine/match/posted_queue.hpp"
#include "engine/match/unexpected_queue.hpp"

namespace sennit::detail {
namespace {

struct Posted : ListNode<Posted> {
  Pattern pattern;
  PostedQueue<Posted>::Node* node = nullptr;
};

struct Held : ListNode<Held> {
  MatchKey what;
  UnexpectedQueue<Held>::Node* nodes = nullptr;

  [[nodiscard]] MatchKey key() const { return what; }
};

/// Few tags, so that many entries compete, and often more shapes than there are tables.
struct Dice {
  explicit Dice(std::uint64_t seed) : random(seed), masks(1 + random() % 12), tags(1 + random() % 200) {}

  MatchKey key() {
    return {random() % tags << (random() % 2 * 40), Peer{static_cast<std::uint32_t>(random() % 3)}};
  }
  Pattern pattern() {
    Pattern result{key(), random() % masks};
    if (random() % 3 == 0) result.key.peer = any_peer;
    return result;
  }

  std::mt19937_64 random;
  std::uint64_t masks;
  std::uint64_t tags;
};

/// Adds, searches and removes at random, in phases that let the queue grow deep and then empty.
template <typename Queue, typename Item, typename Make, typename Query, typename Matches>
void compare_with_model(Dice& dice, Make make, Query query, Matches matches) {
  Queue queue;
  std::list<Item> model;
  for (int step = 0; step < 1500; ++step) {
    const std::uint64_t roll = dice.random() % 10;
    auto chosen = model.end();
    if (roll < (step / 250 % 2 == 0 ? 7U : 1U)) {
      queue.push(model.emplace_back(make()));
    } else if (roll < 9) {
      const auto wanted = query();
      chosen = std::ranges::find_if(model, [&](const Item& item) { return matches(item, wanted); });
      RC_ASSERT(queue.find(wanted) == (chosen == model.end() ? nullptr : &*chosen));
    } else if (!model.empty()) {
      chosen = std::next(model.begin(), static_cast<std::ptrdiff_t>(dice.random() % model.size()));
    }
    if (chosen == model.end()) continue;
    queue.remove(*chosen);
    model.erase(chosen);
  }
}

RC_GTEST_PROP(PostedQueue, FindsWhatALinearSearchFinds, (std::uint64_t seed)) {
  Dice dice(seed);
  compare_with_model<PostedQueue<Posted>, Posted>(
      dice,
      [&] {
        return Posted{{}, dice.pattern()};
      },
      [&] { return dice.key(); }, [](const Posted& item, MatchKey key) { return item.pattern.matches(key); });
}

RC_GTEST_PROP(UnexpectedQueue, FindsWhatALinearSearchFinds, (std::uint64_t seed)) {
  Dice dice(seed);
  compare_with_model<UnexpectedQueue<Held>, Held>(
      dice,
      [&] {
        return Held{{}, dice.key()};
      },
      [&] { return dice.pattern(); },
      [](const Held& item, const Pattern& pattern) { return pattern.matches(item.what); });
}

}  // namespace
}  // namespace sennit::detail
