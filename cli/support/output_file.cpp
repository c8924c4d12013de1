#include "support/output_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "support/failure.hpp"

namespace cli {
namespace {

namespace fs = std::filesystem;

fs::path draft_beside(const fs::path& path) {
  return path.parent_path() / fmt::format(".sennit-{}", getpid());
}

}  // namespace

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  if (path == "-") return;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) refuse(error.message());
  if (fs::is_directory(status) || !path.has_filename()) refuse("give the name of a file, not of a directory");
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) refuse(std::strerror(errno));
  if (in_place()) return;
  // A symbolic link stays one.
  if (fs::exists(status)) path_ = fs::canonical(path);
  if (!std::ofstream(draft_beside(path_))) refuse(std::strerror(errno));
  fs::remove(draft_beside(path_));
}

void OutputFile::write(std::string_view text) const {
  if (path_ == "-") {
    if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() || std::fflush(stdout) != 0) {
      refuse(std::strerror(errno));
    }
    return;
  }
  const fs::path draft = in_place() ? path_ : draft_beside(path_);
  std::ofstream file(draft);
  std::error_code ignored;
  if (!in_place() && fs::exists(path_)) fs::permissions(draft, fs::status(path_).permissions(), ignored);
  file << text;
  file.close();
  if (file && (in_place() || std::rename(draft.c_str(), path_.c_str()) == 0)) return;
  const std::string reason = std::strerror(errno);
  if (!in_place()) fs::remove(draft, ignored);
  refuse(reason);
}

// A device or a pipe cannot be replaced, and has no contents to lose.
bool OutputFile::in_place() const { return fs::is_other(path_); }

void OutputFile::refuse(std::string_view reason) const {
  throw Failure(Exit::bad_input, fmt::format("cannot write {}: {}",
                                             path_ == "-" ? "to standard output" : path_.string(), reason));
}

}  // namespace cli
