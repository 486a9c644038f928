//===- ProfileFormats.cpp - A profile as a table, and as a trace ----------===//
//
// Part of Sluice, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ProfileFormats.h"

#include "Report/Table.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cmath>
#include <set>

using namespace mlir;
using namespace mlir::sluice;
using namespace mlir::sluice::reporting;
using ::sluice::runtime::Task;
namespace json = llvm::json;

static constexpr size_t kMostRows = 30;
static constexpr int kTraceVersion = 1;

namespace {
/// The launches of one kernel that cost the same.
struct KernelRow {
  const Span *first = nullptr;
  size_t launches = 0;
  double seconds = 0;
  std::set<std::tuple<StringRef, int64_t, int64_t>> places;
};
} // namespace

static SmallVector<KernelRow, 0> groupSpans(ArrayRef<Span> spans) {
  llvm::MapVector<std::tuple<StringRef, int64_t, int64_t>, KernelRow> groups;
  for (const Span &span : spans) {
    const Task &task = span.task;
    KernelRow &row = groups[{span.name, task.bytes, task.flops}];
    row.first = row.first ? row.first : &span;
    ++row.launches;
    row.seconds += span.seconds;
    row.places.emplace(task.file, task.line, task.column);
  }
  SmallVector<KernelRow, 0> rows(llvm::make_second_range(groups));
  llvm::sort(rows, [](const KernelRow &a, const KernelRow &b) {
    return std::pair(-a.seconds, a.first) < std::pair(-b.seconds, b.first);
  });
  return rows;
}

static std::string formatMicroseconds(double seconds) {
  return llvm::formatv("{0:F2}", seconds * 1e6);
}

static std::string formatShare(double part, double whole) {
  return whole > 0 ? llvm::formatv("{0:F1}%", 100 * part / whole).str() : "-";
}

/// The share of whichever ceiling allows the task the less speed.
static std::string compareWithCeilings(const Task &task, double seconds,
                                       const Ceilings &ceilings) {
  auto getTime = [](int64_t amount, double rate) {
    return rate > 0 ? static_cast<double>(amount) / rate : 0;
  };
  double moving = getTime(task.bytes, ceilings.bytes.rate);
  double multiplying =
      getTime(task.flops, ceilings.getFlopRate(task.productBits));
  if (seconds <= 0 || (moving <= 0 && multiplying <= 0))
    return "";
  return (task.isEstimate ? "~" : "") +
         formatShare(std::max(moving, multiplying), seconds) +
         (moving >= multiplying ? "  memory" : " compute");
}

static void addKernelRow(Table &table, const KernelRow &row, double total,
                         const Ceilings &ceilings) {
  const Task &task = row.first->task;
  double each = row.seconds / static_cast<double>(row.launches);
  table.add(
      {row.first->name,
       formatPlace(task.file, task.line, task.column, row.places.size() - 1),
       std::to_string(row.launches), formatMicroseconds(row.seconds),
       formatShare(row.seconds, total), formatMicroseconds(each),
       formatCost(static_cast<double>(task.bytes), "B", task.isEstimate),
       formatCost(static_cast<double>(task.flops), "FLOP", task.isEstimate),
       compareWithCeilings(task, each, ceilings)});
}

static std::string describeCeiling(StringRef name, const Ceiling &ceiling,
                                   StringRef unit) {
  return name.str() + " ceiling: " +
         (ceiling.rate > 0
              ? formatAmount(ceiling.rate, unit) + ", " + ceiling.origin
              : "not known for this chip");
}

SmallVector<std::string> mlir::sluice::formatProfile(const Profile &profile,
                                                     const Ceilings &ceilings) {
  double busy = 0;
  for (const Span &span : profile.spans)
    busy += span.stream == 0 ? span.seconds : 0;
  double total = std::max(busy, profile.seconds);

  Table table("llrrrrrrr");
  table.add({"kernel", "location", "launches", "us", "share", "us each",
             "bytes each", "products each", "of the ceiling"});
  SmallVector<KernelRow, 0> rows = groupSpans(profile.spans);
  KernelRow rest;
  for (auto [index, row] : llvm::enumerate(rows)) {
    if (index < kMostRows) {
      addKernelRow(table, row, total, ceilings);
      continue;
    }
    rest.launches += row.launches;
    rest.seconds += row.seconds;
  }
  if (rest.launches != 0)
    table.add({llvm::formatv("({0} others)", rows.size() - kMostRows), "",
               std::to_string(rest.launches), formatMicroseconds(rest.seconds),
               formatShare(rest.seconds, total)});
  if (total - busy >= total / 100)
    table.add({"(between kernels)", "", "", formatMicroseconds(total - busy),
               formatShare(total - busy, total)});

  SmallVector<std::string> lines = table.getLines();
  lines.push_back(describeCeiling("memory", ceilings.bytes, "B/s"));
  lines.push_back(describeCeiling("compute", ceilings.flops, "FLOP/s"));
  if (profile.overhead > 0)
    lines.push_back("the events added " + formatMicroseconds(profile.overhead) +
                    " us to each launch, which is taken off");
  if (profile.spans.size() == Profiler::kMostSpans)
    lines.push_back(llvm::formatv("only the first {0} launches were timed",
                                  profile.spans.size()));
  return lines;
}

static std::string toJsonText(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static json::Object describeSpan(const Span &span, int rank) {
  const Task &task = span.task;
  json::Object details{{"estimate", task.isEstimate}};
  if (*task.file)
    details["location"] = toJsonText(
        llvm::formatv("{0}:{1}:{2}", task.file, task.line, task.column).str());
  if (task.bytes != 0)
    details["bytes"] = task.bytes;
  if (task.flops != 0)
    details["flops"] = task.flops;
  // Perfetto counts whole nanoseconds, and drops a slice that overlaps the one
  // before. So the ends are rounded, and not the length.
  double start = std::round(span.start * 1e9);
  double end = std::round((span.start + span.seconds) * 1e9);
  return json::Object{{"name", toJsonText(span.name)},
                      {"cat", "kernel"},
                      {"ph", "X"},
                      {"ts", start / 1e3},
                      {"dur", (end - start) / 1e3},
                      {"pid", rank + 1},
                      {"tid", static_cast<int64_t>(span.stream) + 1},
                      {"args", std::move(details)}};
}

void mlir::sluice::writeTrace(const Profile &profile, const Machine &machine,
                              int rank, raw_ostream &os) {
  json::Array events;
  auto addName = [&](StringRef kind, size_t stream, const std::string &name) {
    events.push_back(json::Object{{"name", kind},
                                  {"ph", "M"},
                                  {"pid", rank + 1},
                                  {"tid", static_cast<int64_t>(stream) + 1},
                                  {"args", json::Object{{"name", name}}}});
  };
  addName("process_name", 0,
          llvm::formatv("rank {0} on {1}", rank, machine.target));
  std::set<size_t> streams;
  for (const Span &span : profile.spans) {
    if (streams.insert(span.stream).second)
      addName("thread_name", span.stream,
              span.stream == 0 ? "caller"
                               : "stream " + std::to_string(span.stream));
    events.push_back(describeSpan(span, rank));
  }
  os << json::Value(json::Object{
            {"traceEvents", std::move(events)},
            {"displayTimeUnit", "ns"},
            {"otherData", json::Object{{"sluiceTraceVersion", kTraceVersion}}}})
     << "\n";
}
