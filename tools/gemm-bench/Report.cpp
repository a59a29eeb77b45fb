#include "Report.h"

#include "Text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <iomanip>

namespace tilegemm::bench {
namespace {

using Json = nlohmann::ordered_json;

/// A longer name pushes its own row to the right, and no other.
constexpr int kWidestColumn = 80;

const char *sourceOf(const Timing &timing) { return timing.measured ? "measured" : "modelled"; }

std::string fixed(std::optional<double> value, int digits) {
  return value ? concat(std::fixed, std::setprecision(digits), *value) : "-";
}
/// In characters, each of which has one byte that is not of the form 10xxxxxx.
int widthOf(std::string_view text) {
  return static_cast<int>(std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}
std::string left(std::string_view text, int width) {
  return printable(text) + std::string(std::max(width - widthOf(text), 0) + 2, ' ');
}
std::string right(std::string_view text, int width) { return concat(std::setw(width), text, "  "); }

double teraflops(const Outcome &outcome) {
  return outcome.row.flops / outcome.timing->microseconds / 1e6;
}

std::optional<double> speedupOver(std::optional<double> other, const Outcome &outcome) {
  if (!other || !outcome.timing)
    return std::nullopt;
  return *other / outcome.timing->microseconds;
}

template <typename Other>
std::string describeMean(std::span<const Outcome> outcomes, const char *what, Other other) {
  double logs = 0;
  int count = 0;
  for (const Outcome &outcome : outcomes)
    if (std::optional<double> ratio = speedupOver(other(outcome), outcome)) {
      logs += std::log(*ratio);
      ++count;
    }
  if (count == 0)
    return "";
  return concat(what, ", geometric mean of ", count,
                count == 1 ? " row: " : " rows: ", fixed(std::exp(logs / count), 2), "\n");
}

Json toJson(const Timing &launch) {
  Json entry{{"step", launch.step}, {"us", launch.microseconds}};
  if (!launch.config.empty())
    entry["config"] = launch.config;
  if (!launch.model.empty())
    entry["model"] = Json::parse(launch.model);
  return entry;
}

std::string escapeXml(std::string_view text) {
  std::string escaped;
  for (char c : printable(text))
    escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return escaped;
}

} // namespace

Table::Table(std::span<const Heading> rows) {
  for (const Heading &row : rows) {
    nameWidth = std::max(nameWidth, std::min(widthOf(row.name), kWidestColumn));
    peerWidth = std::max(peerWidth, std::min(widthOf(row.peer), kWidestColumn));
  }
}

std::string Table::header() const {
  return concat(left("name", nameWidth), right("us", 8), left("source", 8), right("TFLOP/s", 7),
                right("roofline", 8), left("peer", peerWidth), right("peer us", 8),
                right("peer/us", 7), "config\n");
}

std::string Table::line(const Outcome &outcome) const {
  const Heading &row = outcome.row;
  if (!outcome.timing)
    return concat(left(row.name, nameWidth), "skipped: ", printable(outcome.timing.error().message),
                  "\n");
  const Timing &timing = *outcome.timing;
  return concat(
      left(row.name, nameWidth), right(fixed(timing.microseconds, 1), 8), left(sourceOf(timing), 8),
      right(fixed(teraflops(outcome), 0), 7),
      right(fixed(100 * outcome.rooflineMicroseconds / timing.microseconds, 0) + "%", 8),
      left(row.peer.empty() ? "-" : row.peer, peerWidth), right(fixed(row.peerMicroseconds, 1), 8),
      right(fixed(speedupOver(row.peerMicroseconds, outcome), 2), 7), timing.config, "\n");
}

std::string Table::footer(std::span<const Outcome> outcomes) {
  return describeMean(outcomes, "The peer's listed time over ours",
                      [](const Outcome &outcome) { return outcome.row.peerMicroseconds; }) +
         describeMean(outcomes, "The untuned time over the tuned one",
                      [](const Outcome &outcome) { return outcome.untunedMicroseconds; });
}

std::string toJson(std::span<const Outcome> outcomes, const Target &target) {
  Json list = Json::array();
  for (const Outcome &outcome : outcomes) {
    Json &entry = list.emplace_back(Json{{"name", outcome.row.name}, {"target", target.name}});
    if (!outcome.timing) {
      entry["skipped"] = outcome.timing.error().message;
      continue;
    }
    entry["us"] = outcome.timing->microseconds;
    entry["source"] = sourceOf(*outcome.timing);
    entry["tflops"] = teraflops(outcome);
    entry["roofline_us"] = outcome.rooflineMicroseconds;
    entry["config"] = outcome.timing->config;
    if (outcome.untunedMicroseconds)
      entry["untuned_us"] = *outcome.untunedMicroseconds;
    for (const auto &[config, microseconds] : outcome.candidates)
      entry["candidates"][config] = microseconds;
    if (outcome.row.peerMicroseconds) {
      entry["peer"] = outcome.row.peer;
      entry["peer_us"] = *outcome.row.peerMicroseconds;
    }
    if (!outcome.timing->model.empty())
      entry["model"] = Json::parse(outcome.timing->model);
    if (!outcome.timing->launches.empty())
      entry["workspace_bytes"] = outcome.timing->workspaceBytes;
    for (const Timing &launch : outcome.timing->launches)
      entry["launches"].push_back(toJson(launch));
  }
  // A message may quote a path, which can hold any bytes.
  return list.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string toSvg(std::span<const Outcome> outcomes, const Target &target) {
  constexpr int kLabels = 290, kFullBar = 500, kTop = 56, kRowHeight = 24, kBarHeight = 9;
  constexpr const char *kOurs = "#1f6fb2", *kPeer = "#e0a030";
  auto text = [](double x, int y, const char *anchor, std::string_view words) {
    return concat("<text x='", x, "' y='", y, "' text-anchor='", anchor, "'>", escapeXml(words),
                  "</text>\n");
  };
  auto box = [](int x, int y, double width, int height, const char *colour) {
    return concat("<rect x='", x, "' y='", y, "' width='", fixed(width, 1), "' height='", height,
                  "' fill='", colour, "'/>\n");
  };

  std::string bars, source = "modelled";
  int y = kTop;
  for (const Outcome &outcome : outcomes) {
    if (!outcome.timing)
      continue;
    source = sourceOf(*outcome.timing);
    auto bar = [&](int top, double microseconds, const char *colour, const std::string &who) {
      double width = kFullBar * std::min(1.0, outcome.rooflineMicroseconds / microseconds);
      return box(kLabels, top, width, kBarHeight, colour) + "<g font-size='9'>" +
             text(kLabels + width + 4, top + 8, "start",
                  concat(fixed(microseconds, 1), " µs ", who)) +
             "</g>";
    };
    bars += text(kLabels - 8, y + 13, "end", outcome.row.name) +
            bar(y, outcome.timing->microseconds, kOurs, "");
    if (outcome.row.peerMicroseconds)
      bars += bar(y + kBarHeight + 1, *outcome.row.peerMicroseconds, kPeer, outcome.row.peer);
    y += kRowHeight;
  }

  int width = kLabels + kFullBar + 110, height = y + 24;
  std::string svg =
      concat("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", height,
             "' font-family='sans-serif' font-size='12'>\n", box(0, 0, width, height, "white"));
  svg += text(kLabels, 18, "start",
              concat("Speed on ", target.name, " as a share of the roofline (longer is faster)"));
  svg += box(kLabels, 29, 18, kBarHeight, kOurs) +
         text(kLabels + 24, 38, "start", "TileGEMM, " + source);
  svg += box(kLabels + 190, 29, 18, kBarHeight, kPeer) +
         text(kLabels + 214, 38, "start", "Peer, as listed in the workloads file");
  for (int percent = 0; percent <= 100; percent += 25) {
    int x = kLabels + kFullBar * percent / 100;
    svg += box(x, kTop - 4, 1, y - kTop + 4, "#dddddd") +
           text(x, y + 14, "middle", concat(percent, "%"));
  }
  return svg + bars + "</svg>\n";
}

} // namespace tilegemm::bench
