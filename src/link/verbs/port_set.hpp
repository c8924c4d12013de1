#pragma once

#include "base/os/reactor.hpp"
#include "link/host.hpp"
#include "link/locality.hpp"
#include "link/path.hpp"
#include "link/verbs/device.hpp"

namespace sennit::detail::verbs {

/// The ports that an endpoint may use, best first. Each is opened when it is first needed.
class Devices {
 public:
  /// `not_found` if there is nothing here to use.
  static Result<std::shared_ptr<Devices>> find(const Settings& settings);

  /// As they were when they were found.
  [[nodiscard]] const std::vector<Choice>& ports() const { return ports_; }
  Result<std::shared_ptr<Device>> open(std::size_t place, const Settings& settings);

 private:
  Owned<ibv_device*> list_;
  std::vector<Choice> ports_;
  std::array<std::shared_ptr<Device>, max_ports> opened_;
  Seat seat_;
};

/// One link's queues on one port.
class PortQueues {
 public:
  virtual ~PortQueues() = default;

  virtual Result<std::unique_ptr<Path>> open_path(Path::Owner& owner) = 0;
  // As in Transport.
  virtual bool poll() = 0;
  virtual Time tick(Time now) = 0;
  virtual Duration arm() = 0;
  [[nodiscard]] virtual int descriptor() const = 0;
};

/// `rc` or `ud` on all of an endpoint's ports. The first is for its paths, as long as that gets through.
class PortSet final : public Transport, Reactor::Handler {
 public:
  using Open = Result<std::unique_ptr<PortQueues>> (*)(std::shared_ptr<Device>, PortSet&);

  static Result<std::unique_ptr<Transport>> open(std::shared_ptr<Devices> devices, const Host& host,
                                                 Open opener);
  PortSet(std::shared_ptr<Devices> devices, const Host& its, Open opener)
      : host(its), devices_(std::move(devices)), open_(opener) {}

  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::size_t attempts() const override;
  Result<std::unique_ptr<Path>> propose_path(Path::Owner& owner, std::size_t attempt, PortName& own) override;
  Result<std::unique_ptr<Path>> accept_path(Path::Owner& owner, const PortName& theirs) override;
  [[nodiscard]] bool at_capacity() const override { return rc_paths >= host.settings.rc_peers; }
  bool poll() override;
  Time tick(Time now) override;
  Duration arm() override;
  [[nodiscard]] int descriptor() const override;

  [[nodiscard]] const std::vector<Choice>& ports() const { return devices_->ports(); }
  /// Opens them if need be. A failure if the port is down.
  Result<PortQueues*> queues_on(std::size_t place);

  const Host host;
  std::size_t rc_paths = 0;

 private:
  struct Opened {
    std::shared_ptr<Device> device;
    std::unique_ptr<PortQueues> queues;
    Fd watched;  ///< A copy of the queues' descriptor, while the reactor has it.
  };

  Status open_port(std::size_t place);
  void on_ready(std::uint32_t /*events*/) override {}

  std::shared_ptr<Devices> devices_;
  Open open_;
  std::optional<Reactor> reactor_;  // Gives several ports one descriptor.
  std::vector<Opened> opened_;
};

}  // namespace sennit::detail::verbs
