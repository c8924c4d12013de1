#include <gmock/gmock.h>

#include <functional>

#include "support/fabric.hpp"

namespace sennit::test {
namespace {

using testing::HasSubstr;

/// What `action` logs at SENNIT_LOG=`level`.
std::string log_of(const char* level, const std::function<void()>& action) {
  setenv("SENNIT_LOG", level, 1);
  testing::internal::CaptureStderr();
  action();
  unsetenv("SENNIT_LOG");
  return testing::internal::GetCapturedStderr();
}

TEST(Getinfo, SettlesWhatTheHintsLeaveOpen) {
  const Info info = answer_to(*hints_for(0));
  ASSERT_NE(info, nullptr);
  EXPECT_STREQ(info->fabric_attr->prov_name, "sennit");
  EXPECT_STREQ(info->domain_attr->name, "sennit");
  EXPECT_NE(info->addr_format, FI_FORMAT_UNSPEC);
  EXPECT_EQ(info->ep_attr->type, FI_EP_RDM);
  EXPECT_NE(info->ep_attr->protocol, FI_PROTO_UNSPEC);
  EXPECT_NE(info->ep_attr->mem_tag_format >> 63, 0U);
  EXPECT_NE(info->domain_attr->threading, FI_THREAD_UNSPEC);
  EXPECT_NE(info->domain_attr->control_progress, FI_PROGRESS_UNSPEC);
  EXPECT_NE(info->domain_attr->data_progress, FI_PROGRESS_UNSPEC);
  EXPECT_EQ(info->domain_attr->av_type, FI_AV_UNSPEC) << "which says that both kinds are supported";
  EXPECT_EQ(info->domain_attr->resource_mgmt, FI_RM_ENABLED);
  EXPECT_NE(info->caps & FI_REMOTE_COMM, 0U);
}

TEST(Getinfo, GrantsWhatItReturnedWhenAskedAgain) {
  const Info first = answer_to(*hints_for(0));
  const Info second = answer_to(*first);
  ASSERT_NE(second, nullptr);
  EXPECT_EQ(second->caps, first->caps);
}

TEST(Getinfo, ClearsTheModesThatAreOffered) {
  const Info hints = hints_for(FI_MSG);
  hints->mode = hints->tx_attr->mode = hints->rx_attr->mode =
      FI_CONTEXT | FI_CONTEXT2 | fi1::local_mr | FI_MSG_PREFIX | FI_ASYNC_IOV | FI_RX_CQ_DATA;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_ENDPOINT;
  const Info info = answer_to(*hints);
  ASSERT_NE(info, nullptr);
  EXPECT_EQ(info->mode | info->tx_attr->mode | info->rx_attr->mode | info->domain_attr->mode, 0U);
  EXPECT_EQ(info->domain_attr->mr_mode, 0);
}

TEST(Getinfo, GivesPrimaryCapabilitiesOnlyOnRequest) {
  EXPECT_EQ(answer_to(*hints_for(FI_TAGGED))->caps & (FI_MSG | FI_TAGGED | FI_DIRECTED_RECV), FI_TAGGED);
}

TEST(Getinfo, LogsTheHintThatItRefuses) {
  const std::vector<std::pair<std::function<void(fi_info&)>, std::string>> cases{
      {[](fi_info& it) { it.caps |= FI_HMEM; }, "caps has FI_HMEM"},
      {[](fi_info& it) { it.ep_attr->type = FI_EP_MSG; }, "ep_attr->type is FI_EP_MSG; ask for FI_EP_RDM"},
      {[](fi_info& it) { it.addr_format = FI_SOCKADDR_IB; }, "addr_format is FI_SOCKADDR_IB"},
      {[](fi_info& it) { it.tx_attr->inject_size = 5000; },
       "tx_attr->inject_size is 5000, and the limit is 4096"},
      {[](fi_info& it) { it.tx_attr->op_flags = FI_MULTICAST; }, "tx_attr->op_flags has FI_MULTICAST"},
      {[](fi_info& it) { it.rx_attr->comp_order = fi1::order_strict; }, "rx_attr->comp_order"},
      {[](fi_info& it) { it.domain_attr->max_ep_tx_ctx = 257; }, "domain_attr->max_ep_tx_ctx is 257"},
      {[](fi_info& it) { it.domain_attr->name = strdup("ib0\nforged"); },
       R"(domain_attr->name is "ib0\nforged")"}};
  for (const auto& [spoil, expected] : cases) {
    const Info hints = hints_for(FI_MSG);
    spoil(*hints);
    EXPECT_THAT(log_of("info", [&] { EXPECT_EQ(answer_to(*hints), nullptr); }), HasSubstr(expected));
  }
}

TEST(Open, RefusesAModeThatIsNotSupportedAndNamesIt) {
  const Port port;
  for (const auto& [mode, name] : {std::pair<std::uint64_t, const char*>(FI_RX_CQ_DATA, "FI_RX_CQ_DATA"),
                                   {FI_MSG_PREFIX, "FI_MSG_PREFIX"},
                                   {fi1::buffered_recv, "FI_BUFFERED_RECV"}}) {
    for (std::uint64_t* field : {&port.info->mode, &port.info->rx_attr->mode}) {
      *field = mode | FI_CONTEXT;
      fid_ep* ep = nullptr;
      EXPECT_THAT(
          log_of("", [&] { EXPECT_EQ(fi_endpoint(port.domain, port.info.get(), &ep, nullptr), -FI_EINVAL); }),
          HasSubstr(std::string("mode has ") + name + ","));
      *field = 0;
    }
  }
}

TEST(Open, NamesABadSetting) {
  const Port port;
  fid_ep* ep = nullptr;
  EXPECT_THAT(
      log_of("loud", [&] { EXPECT_EQ(fi_endpoint(port.domain, port.info.get(), &ep, nullptr), -FI_EINVAL); }),
      HasSubstr(R"(SENNIT_LOG is "loud", but must be)"));
}

TEST(Open, TheFabricClosesEvenIfTheProgramLeaksObjects) {
  Port port;
  EXPECT_EQ(fi_close(&std::exchange(port.fabric, nullptr)->fid), 0);
  EXPECT_THAT(log_of("", [&] { EXPECT_EQ(fi_close(&port.cq->fid), -FI_EBUSY); }),
              HasSubstr("close the endpoints before"));
}

}  // namespace
}  // namespace sennit::test
