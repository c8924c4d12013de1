#include "base/settings.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "base/text.hpp"
#include "support/data.hpp"

namespace sennit::detail {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Text, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"65536", "64k", "64K", "64KiB", "64 kb", " 64 KiB\n", "0.0625M", "65536B\r\n"}) {
    EXPECT_EQ(parse_size(text), 65536U) << text;
  }
  for (const char* text : {"", "k", "-1", "64q", "1e30", "nan", "inf", "1,5G", "0x10", "64k;"})
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
}

TEST(Text, TimesAreReadAsPeopleTypeThem) {
  for (const char* text : {"90", "90s", "1.5 min", "90000MS", " 90 S\n"})
    EXPECT_EQ(parse_duration(text), 90s) << text;
  EXPECT_EQ(parse_duration(" INF "), forever);
  for (const char* text : {"", "soon", "-1s", "1e12h"}) EXPECT_EQ(parse_duration(text), std::nullopt) << text;
}

TEST(Settings, LinksAreReadAsPeopleTypeThem) {
  for (const char* text : {"tcp", "TCP", " tcp\n", "tcp,", "self, tcp"}) {
    const Settings settings = read_settings({{"SENNIT_LINKS", text}}).value();
    EXPECT_TRUE(settings.tcp && !settings.shm) << text;
  }
  for (const char* text : {"", " \n", "tcp shm", "Shm,Tcp"}) {
    const Settings settings = read_settings({{"sennit_links", text}}).value();
    EXPECT_TRUE(settings.tcp && settings.shm) << text;
  }
}

TEST(Settings, ARefusalNamesTheSettingItsValueAndWhatItTakes) {
  EXPECT_EQ(read_settings({{"SENNIT_LINKS", "shm,pigeon\x1b"}}).status().message(),
            R"(SENNIT_LINKS is "shm,pigeon\x1b", but must be a comma list of shm, rc, ud, ofi and tcp)");
  EXPECT_THAT(read_settings({{"SENNIT_UNREACHABLE_TIMEOUT", "1s"}}).status().message(),
              HasSubstr("at least 3s"));
  EXPECT_THAT(read_settings({{"SENNIT_LINK", "tcp"}}).status().message(),
              HasSubstr(R"(no setting called "SENNIT_LINK")"));
}

TEST(Settings, AMistakeGetsASuggestion) {
  for (const auto& [name, value, suggestion] : std::vector<std::array<const char*, 3>>{
           {"SENNIT_LINKS", "shm,tpc", "did you mean tcp?"},
           {"SENNIT_LINKS", "Verbs", "did you mean rc?"},
           {"SENNIT_INTERFACE", "eth0", "did you mean SENNIT_INTERFACES?"},
           {"sennit_prots", "7000", "did you mean SENNIT_PORTS?"}})
    EXPECT_THAT(read_settings({{name, value}}).status().message(), HasSubstr(suggestion));
}

TEST(Settings, TheManualHasTheTablesRows) {
  std::ostringstream manual;
  manual << std::ifstream(SENNIT_SOURCE_DIR "/docs/settings.md").rdbuf();
  for (const Setting& setting : setting_table()) {
    std::ostringstream row;
    row << "| `" << setting.name << "` | `" << setting.default_value << "` | " << setting.form << " | "
        << setting.help << " |\n";
    EXPECT_NE(manual.str().find(row.str()), std::string::npos) << "docs/settings.md lacks\n" << row.str();
  }
}

}  // namespace
}  // namespace sennit::detail
