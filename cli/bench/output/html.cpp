#include "bench/output/html.hpp"

#include <fmt/format.h>

#include <sstream>

#include "bench/output/markup.hpp"
#include "bench/output/plot.hpp"
#include "bench/output/table.hpp"

namespace cli {
namespace {

constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang='en'>
<head>
<meta charset='utf-8'/>
<meta name='viewport' content='width=device-width, initial-scale=1'/>
<title>sennit bench</title>
<style>
body { font: 15px/1.4 sans-serif; color: #222; background: #fff; max-width: 72em; margin: 2em auto; padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(28em, 100%), 1fr)); gap: 0 2em }
h2 { margin-bottom: 0 }
section p { margin: .2em 0; color: #555 }
pre { overflow-x: auto }
</style>
</head>
<body>
<h1>sennit bench</h1>
)";

}  // namespace

std::string html_of(const Results& results) {
  std::string page = fmt::format("{}<p>{}</p>\n", kPageHead, escaped(summary_of(results)));
  for (const std::string& note : results.notes)
    page += fmt::format("<p><b>Note:</b> {}</p>\n", escaped(note));
  page += "<main>\n";
  for (const Series& series : results.series) {
    page += fmt::format("<section>\n<h2>{}</h2>\n<p>{}</p>\n{}</section>\n", escaped(series.name),
                        escaped(series.description), plot_of(series));
  }
  page += "</main>\n<h2>All figures</h2>\n<pre>\n";
  std::istringstream table(table_of(results));
  for (std::string line; std::getline(table, line);) page += escaped(line) + '\n';
  return page + "</pre>\n</body>\n</html>\n";
}

}  // namespace cli
