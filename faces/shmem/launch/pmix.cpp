// PMIx, whose library is loaded only under a launcher that has it.

#include <fmt/format.h>
#include <pmix.h>
#include <unistd.h>

#include "launch/launcher.hpp"
#include "launch/mpi.hpp"
#include "library.hpp"

namespace sennit::shmem {
namespace {

class Pmix final : public Launcher {
 public:
  Status greet() {
    // Its plug-ins look for its symbols.
    Library library("libpmix.so.2", RTLD_GLOBAL);
    library.find(init_, "PMIx_Init")
        .find(put_, "PMIx_Put")
        .find(commit_, "PMIx_Commit")
        .find(fence_, "PMIx_Fence");
    library.find(get_, "PMIx_Get")
        .find(abort_, "PMIx_Abort")
        .find(finalize_, "PMIx_Finalize")
        .find(describe_, "PMIx_Error_string");
    if (!library.failure.empty())
      return {Errc::no_resources, "the launcher offers PMIx, but " + library.failure};
    if (Status started = connect(); !started) return started;
    introduce_to_open_mpi();
    const Result<Value> job_size = get(PMIX_JOB_SIZE, PMIX_RANK_WILDCARD);
    if (!job_size) return job_size.status();
    rank = static_cast<int>(self_.rank);
    size = static_cast<int>((*job_size)->data.uint32);
    return {};
  }

  void abort(int status) override {
    if (connect() && abort_(status, "an OpenSHMEM PE has ended the job", nullptr, 0) == PMIX_SUCCESS)
      sleep(5);
  }
  void leave() override {
    if (is_connected()) finalize_(nullptr, 0);
    connected_ = false;
  }

 private:
  using Value = std::unique_ptr<pmix_value_t, void (*)(void*)>;

  /// Open MPI 5 skips PMIx_Init if it finds PMIx initialized, and so never learns who it is. It is no cure to
  /// finalize PMIx until then, because a server that sees a client go can end the next fence too early. So
  /// this fills in what that call would have, where the record is still blank.
  void introduce_to_open_mpi() {
    struct ProcessInfo {
      std::array<std::uint32_t, 2> name;
      pmix_proc_t process;
    };
    auto* const info = static_cast<ProcessInfo*>(find_loaded("opal_process_info"));
    if (info == nullptr || open_mpi_version() < 5 || info->process.nspace[0] != '\0' ||
        info->process.rank != PMIX_RANK_INVALID)
      return;
    info->process = self_;
    lent_ = true;
  }

  /// An Open MPI that was introduced takes over this reference to the library, and MPI_Finalize drops it.
  [[nodiscard]] bool is_connected() const { return connected_ && !(lent_ && has_mpi_started()); }

  Status connect() {
    if (is_connected()) return {};
    lent_ = false;
    Status status = check(init_(&self_, nullptr, 0), "start");
    connected_ = static_cast<bool>(status);
    return status;
  }

  Status check(pmix_status_t status, std::string_view doing) const {
    if (status == PMIX_SUCCESS) return {};
    return {Errc::peer_unreachable, fmt::format("PMIx cannot {}: {}", doing, describe_(status))};
  }

  Result<Value> get(const std::string& key, pmix_rank_t of) {
    pmix_proc_t process = self_;
    process.rank = of;
    pmix_value_t* value = nullptr;
    if (Status got = check(get_(&process, key.c_str(), nullptr, 0, &value), "get " + key); !got) return got;
    return Value(value, std::free);
  }

  Status publish(const std::string& key, const std::string& text) override {
    if (Status started = connect(); !started) return started;
    pmix_value_t value{};
    value.type = PMIX_STRING;
    value.data.string = const_cast<char*>(text.c_str());
    pmix_info_t everywhere{};
    std::string_view(PMIX_COLLECT_DATA).copy(everywhere.key, sizeof everywhere.key);
    everywhere.value.type = PMIX_BOOL;
    everywhere.value.data.flag = true;
    pmix_status_t status = put_(PMIX_GLOBAL, key.c_str(), &value);
    if (status == PMIX_SUCCESS) status = commit_();
    if (status == PMIX_SUCCESS) status = fence_(nullptr, 0, &everywhere, 1);
    return check(status, "exchange addresses");
  }

  Result<std::string> look_up(const std::string& key, int of) override {
    const Result<Value> value = get(key, static_cast<pmix_rank_t>(of));
    if (!value) return value.status();
    if ((*value)->type != PMIX_STRING) return std::string();
    const std::unique_ptr<char, void (*)(void*)> text((*value)->data.string, std::free);
    return std::string(text.get());
  }

  pmix_proc_t self_{};
  bool connected_ = false;
  bool lent_ = false;
  decltype(&PMIx_Init) init_ = nullptr;
  decltype(&PMIx_Put) put_ = nullptr;
  decltype(&PMIx_Commit) commit_ = nullptr;
  decltype(&PMIx_Fence) fence_ = nullptr;
  decltype(&PMIx_Get) get_ = nullptr;
  decltype(&PMIx_Abort) abort_ = nullptr;
  decltype(&PMIx_Finalize) finalize_ = nullptr;
  decltype(&PMIx_Error_string) describe_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<Launcher>> open_pmix() {
  auto pmix = std::make_unique<Pmix>();
  if (Status greeted = pmix->greet(); !greeted) return greeted;
  return std::unique_ptr<Launcher>(std::move(pmix));
}

}  // namespace sennit::shmem
