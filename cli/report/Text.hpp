// Formatting and printing for the terminal. Only Text.cpp compiles fmt's implementation.
#pragma once

#include <ulna/Exceptions.hpp>
#include <ulna/Frame.hpp>
#include <ulna/PlanReport.hpp>
#include <ulna/TensorInfo.hpp>

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli
{

std::string FormatArguments(std::string_view pattern, fmt::format_args arguments);

template <typename... Args>
std::string Format(std::string_view pattern, const Args&... args)
{
    return FormatArguments(pattern, fmt::make_format_args(args...));
}

template <typename... Args>
[[noreturn]] void Fail(std::string_view pattern, const Args&... args)
{
    throw Exception(Format(pattern, args...));
}

/// Runs `action`, and puts `path` before the message of any error.
template <typename Action>
auto NamingFile(const std::string& path, const Action& action)
{
    try
    {
        return action();
    }
    catch (Exception& error)
    {
        error.AddContext(path);
        throw;
    }
}

/// Makes any bytes one line of UTF-8: control characters and invalid bytes become \xNN. Doing it twice changes nothing.
std::string Escape(std::string_view bytes);

/// Prints one line. All of it is escaped, so no caller can forget to escape a name.
template <typename... Args>
void PrintLine(std::string_view pattern, const Args&... args)
{
    std::puts(Escape(Format(pattern, args...)).c_str());
}

/// Prints indented rows with their columns aligned.
void PrintTable(std::vector<std::vector<std::string>> rows);

/// Writes "ulna: KIND: message" to standard error, escaped but for the line breaks that an indent follows.
void Tell(std::string_view kind, std::string_view message);
void Warn(const std::vector<std::string>& warnings);
void Note(const std::vector<std::string>& notes);

std::string Join(const std::vector<std::string>& items, std::string_view separator = ", ");
/// At most so many items, of which the last may stand for the rest: "a, b and 5 more".
std::string JoinFew(std::vector<std::string> items, std::size_t most, std::string_view separator = ", ");
/// A workload's type and its kernel name each layer of a group, and a group may have tens. These suit a table's cell.
std::string AbridgeType(std::string_view type);
std::string AbridgeKernel(std::string_view kernel);
/// "1 layer", "2 layers"
std::string Count(std::uint64_t count, std::string_view noun);
/// "12 bytes", "3.4 MiB"
std::string DescribeBytes(std::uint64_t bytes);
/// "uint8 [1,10], scale 0.5, zero point 128"
std::string DescribeTensor(const TensorInfo& info);
/// "(pixel / 255 - [0.485,0.456,0.406]) / 0.225"
std::string DescribeFormula(const Normalization& normalization, std::string_view operand = "pixel");
/// In the model's own symbols where it has any: "float32 [batch,384]"
std::string DescribeValue(const PlanReport::Value& value);
/// "3, taking 1.25 ms"
std::string DescribeCost(std::uint64_t count, std::int64_t totalNs);

} // namespace ulna::cli
