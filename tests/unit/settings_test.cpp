#include "base/settings/settings.hpp"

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
  for (const char* text : {"65536", "64k", "64K", "64KiB", "64 kb", " 64 KiB\n", "0.0625M", "65536B\r\n",
                           "64Ki", "0.0625Mi", "65536 bytes", "64 kilobytes"}) {
    EXPECT_EQ(parse_size(text), 65536U) << text;
  }
  for (const char* text :
       {"", "k", "-1", "64q", "1e30", "nan", "inf", "1,5G", "0x10", "64k;", "1.024", "1,024", "64 1", "1k1"})
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
}

TEST(Text, TimesAreReadAsPeopleTypeThem) {
  for (const char* text :
       {"90", "90s", "1.5 min", "90000MS", " 90 S\n", "90 seconds", "90secs", "1.5 Minutes", "1m30s",
        "1 min 30 sec", "90000 milliseconds", "9e7\xc2\xb5s", "0.025 hrs"})
    EXPECT_EQ(parse_duration(text), 90s) << text;
  for (const char* text : {" INF ", "never", "none", "off", "unlimited"})
    EXPECT_EQ(parse_duration(text), forever) << text;
  for (const char* text : {"", "soon", "-1s", "1e12h", "1m30", "1:30", "1,5s", "9 0", "nan"})
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
}

TEST(Settings, LinksAreReadAsPeopleTypeThem) {
  for (const char* text : {"tcp", "TCP", " tcp\n", "tcp,", "self, tcp", "^shm", "^ shm", "^shm,rc",
                           "^shm,^ud", "all,^shm", "'tcp'", R"(["tcp", "ud"])", "tcp;ud"}) {
    const Settings settings = read_settings({{"SENNIT_LINKS", text}}).value();
    EXPECT_TRUE(settings.allows(Contact::has_tcp) && !settings.allows(Contact::has_shm)) << text;
  }
  for (const char* text : {"", " \n", "tcp shm", "Shm,Tcp", "all", "ALL", "\"\"", "default", "^ofi"}) {
    const Settings settings = read_settings({{"sennit_links", text}}).value();
    EXPECT_TRUE(settings.allows(Contact::has_tcp) && settings.allows(Contact::has_shm)) << text;
  }
}

TEST(Text, SwitchesAreReadAsPeopleTypeThem) {
  for (const char* text : {"on", "Y", "yes", "True", "1", "enabled"})
    EXPECT_EQ(parse_switch(text), true) << text;
  for (const char* text : {"off", "n", "NO", "false", "0", "disable"})
    EXPECT_EQ(parse_switch(text), false) << text;
  for (const char* text : {"", "2", "maybe"}) EXPECT_EQ(parse_switch(text), std::nullopt) << text;
}

TEST(Settings, EveryValueMayStillBeInItsQuotes) {
  for (const auto& [open, close] :
       {std::pair("\"", "\"\r\n"), {" '", "'"}, {"\"'", "'\""}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}}) {
    std::map<std::string, std::string> values;
    for (const Setting& setting : setting_table())
      values[std::string(setting.name)] = open + std::string(setting.default_value) + close;
    const Result<Settings> settings = read_settings(values);
    ASSERT_OK(settings.status());
    EXPECT_TRUE(settings->key.empty() && settings->interfaces.takes_all() &&
                settings->ofi_provider.value_or("").empty());
  }
  EXPECT_EQ(read_settings({{"SENNIT_KEY", "'Open Sesame'"}}).value().key, "Open Sesame");
  EXPECT_EQ(read_settings({{"SENNIT_FLOOD_TIMEOUT", "30\xc2\xa0s"}}).value().flood_timeout, 30s);
}

TEST(Settings, PortsAreReadAsPeopleTypeThem) {
  for (const char* text : {"5000-5009", "5000:5009", "5000..5009", "5000 to 5009", "5000\u20135009"})
    EXPECT_THAT(read_settings({{"SENNIT_PORTS", text}}).value().ports, testing::ElementsAre(5000, 5009))
        << text;
  for (const char* text : {"50 99", "5000,5009", "5009-5000", "5000-"})
    EXPECT_EQ(read_settings({{"SENNIT_PORTS", text}}).status(), Errc::invalid_argument) << text;
}

TEST(Settings, AKeyThatIsNoSecretIsRefusedAndNotShown) {
  for (const char* text :
       {"off", "x", "0", "Disabled", "...", "xxxxxxxxxxxx", "Password", "$JOB_SECRET", "$(cat secret)"}) {
    const Status refusal = read_settings({{"SENNIT_KEY", text}}).status();
    EXPECT_EQ(refusal, Errc::invalid_argument) << text;
    EXPECT_THAT(refusal.message(), testing::AllOf(HasSubstr("SENNIT_KEY"), HasSubstr("openssl rand")));
  }
  EXPECT_THAT(read_settings({{"SENNIT_KEY", "Sesame"}}).status().message(),
              testing::Not(HasSubstr("Sesame")));
  EXPECT_EQ(read_settings({{"SENNIT_KEY", "$k3;Zq'8/w"}}).value().key, "$k3;Zq'8/w");
  EXPECT_EQ(read_settings({{"SENNIT_KEY", "None"}}).value().key, "");
}

Result<Settings> with_key_file(const std::string& content, const std::string& key = "") {
  const std::string path = testing::TempDir() + "sennit key " + std::to_string(getpid());
  std::ofstream(path, std::ios::binary) << content;
  Result<Settings> settings = read_settings({{"SENNIT_KEY_FILE", path}, {"SENNIT_KEY", key}});
  unlink(path.c_str());
  return settings;
}

TEST(Settings, AKeyFileIsReadAsPeopleSaveIt) {
  for (const char* content :
       {"Open Sesame", "Open Sesame\n", "\ufeffOpen Sesame\r\n\r\n", " \"Open Sesame\"\n"})
    EXPECT_EQ(with_key_file(content).value().key, "Open Sesame") << content;
  EXPECT_EQ(read_settings({{"SENNIT_KEY", "Open Sesame"}, {"SENNIT_KEY_FILE", "None"}}).value().key,
            "Open Sesame");
}

TEST(Settings, ABadKeyFileIsRefusedWithItsCauseAndNotShown) {
  for (const auto& [content, cause] : std::vector<std::pair<std::string, const char*>>{
           {"", "missing"},
           {"none\n", "missing"},
           {"Sesame", "too short"},
           {"Open Sesame\nand more", "more than one line"},
           {std::string("\xff\xfeS\0e\0s\0a\0m\0e\0", 14), "UTF-16"},
           {"Sesame" + std::string(4096, '!'), "4 KiB"}}) {
    EXPECT_THAT(with_key_file(content).status().message(),
                testing::AllOf(HasSubstr(cause), testing::Not(HasSubstr("Sesame"))));
  }
  EXPECT_THAT(with_key_file("Open Sesame", "Shut Barley").status().message(), HasSubstr("set too"));
  EXPECT_THAT(read_settings({{"SENNIT_KEY_FILE", "/no/such"}}).status().message(), HasSubstr("No such file"));
  EXPECT_THAT(read_settings({{"SENNIT_KEY_FILE", "/"}}).status().message(), HasSubstr("Is a directory"));
}

TEST(Settings, ARefusalNamesTheSettingItsValueAndWhatItTakes) {
  EXPECT_EQ(
      read_settings({{"SENNIT_LINKS", "shm,pigeon\x1b"}}).status().message(),
      R"(SENNIT_LINKS is "shm,pigeon\x1b", but must be all, or a comma list of shm, rc, ud, ofi and tcp)");
  EXPECT_THAT(read_settings({{"SENNIT_UNREACHABLE_TIMEOUT", "1s"}}).status().message(),
              HasSubstr("at least 3s"));
  EXPECT_THAT(read_settings({{"SENNIT_LINK", "tcp"}}).status().message(),
              HasSubstr(R"(no setting called "SENNIT_LINK")"));
}

TEST(Settings, AMistakeGetsASuggestion) {
  for (const auto& [name, value, suggestion] : std::vector<std::array<const char*, 3>>{
           {"SENNIT_LINKS", "shm,tpc", "did you mean tcp?"},
           {"SENNIT_LINKS", "Verbs", "did you mean rc?"},
           {"SENNIT_LINKS", "^smh", "did you mean ^shm?"},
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
