#pragma once

#include <optional>

#include "sim/programs/program.hpp"

namespace sennit::sim {

/// Runs a program as the promises read, with no network: one-sided operations and calls take effect as they
/// are posted, a small send is buffered, a long one ends when it is received, and a close drops nothing.
/// Gives nothing if the program does not finish.
std::optional<Outcomes> run_model(const Program& program);

}  // namespace sennit::sim
