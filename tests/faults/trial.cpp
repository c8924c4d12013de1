#include "faults/trial.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "faults/errnos.hpp"

namespace sennit::test {
namespace {

constexpr unsigned seconds_to_hang = 20;

Board* make_board() {
  void* const memory =
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::runtime_error("no shared memory");
  return static_cast<Board*>(memory);
}

[[noreturn]] void be(Role role, const Layout& layout, const Fault& fault, Board& board) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(seconds_to_hang);
  play(role, layout, fault, board);
  _exit(0);
}

void tell(std::ostream& out, const char* who, const Account& account) {
  out << "\nThe " << who << " came to " << name_of_step(account.step);
  if (account.failure != Errc::ok)
    out << ", and " << account.failed << " failed: " << describe(account.failure);
  out << ".\n" << account.log.data();
}

}  // namespace

Trial::Trial(const Layout& layout, const Fault& fault)
    : layout_(layout), fault_(fault), board_(make_board()) {
  // The first backtrace loads a library, which cannot be done inside malloc.
  void* frame = nullptr;
  backtrace(&frame, 1);
  for (const Role role : {Role::server, Role::client}) {
    const pid_t pid = fork();
    if (pid < 0) throw std::runtime_error("cannot fork");
    if (pid == 0) be(role, layout, fault, *board_);
    processes_[static_cast<std::size_t>(role)].pid = pid;
  }
}

Trial::~Trial() {
  for (const Process& process : processes_) {
    if (process.pid != 0) kill(process.pid, SIGKILL);
  }
  await_end();
  munmap(board_, sizeof(Board));
}

bool Trial::note_end(pid_t child, int status) {
  const auto ended = std::ranges::find(processes_, child, &Process::pid);
  if (ended == processes_.end()) return false;
  *ended = {0, status};
  // The other may be waiting for this one's account.
  (ended == processes_.begin() ? board_->client : board_->server).state = Account::State::finished;
  return processes_[0].pid == 0 && processes_[1].pid == 0;
}

void Trial::await_end() {
  for (const Process& process : processes_) {
    int status = 0;
    if (process.pid != 0 && waitpid(process.pid, &status, 0) > 0) note_end(process.pid, status);
  }
}

std::string Trial::verdict() const {
  for (const auto& [pid, status] : processes_) {
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGALRM)
      return std::string("a crash: ") + strsignal(WTERMSIG(status));
  }
  if (processes_[0].status != 0 || processes_[1].status != 0) return "a hang";
  const Account& client = board_->client;
  const Account& server = board_->server;
  for (const Account* account : {&client, &server}) {
    if (account->wrong != nullptr) return account->wrong;
  }
  // A server that is the victim may fail to take in what has reached it, if it says so.
  if (layout_.victim == Role::client && client.all_confirmed && !board_->all_received)
    return "close has confirmed a message that never came";
  // A call that fails everywhere is one that the system lacks, and that the library can do without.
  const bool harmless =
      observations().failures == 0 || fault_.everywhere || is_transient(fault_.site.call, fault_.error);
  if (harmless && (client.failure != Errc::ok || server.failure != Errc::ok))
    return "an operation has been lost";
  return {};
}

std::string Trial::story() const {
  std::ostringstream out;
  if (observations().failures == 0) {
    out << "No call was made to fail.";
  } else {
    out << fault_.site.call << " failed " << observations().failures << " times with \""
        << std::strerror(fault_.error) << "\" during " << name_of_step(observations().step)
        << ", at these places in the library:\n ";
  }
  for (void* frame : observations().backtrace) {
    Dl_info object{};
    if (dladdr(frame, &object) != 0 && std::strstr(object.dli_fname, "libsennit") != nullptr)
      out << " 0x" << std::hex << static_cast<char*>(frame) - static_cast<char*>(object.dli_fbase);
  }
  tell(out, "client", board_->client);
  tell(out, "server", board_->server);
  return out.str();
}

}  // namespace sennit::test
