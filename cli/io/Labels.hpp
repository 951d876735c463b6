// The names of a classifier's classes.
#pragma once

#include <ulna/Tensor.hpp>

#include <string>
#include <vector>

namespace ulna::cli
{

class Labels
{
public:
    /// Reads UTF-8 text with one name to a line. If the lines are numbered from 0 or 1, the numbers give the order.
    explicit Labels(std::string path);

    /// Throws unless one of the outputs has a score for each label.
    void RequireFit(const std::string& modelName, const std::vector<TensorInfo>& outputs) const;

    /// Prints the best five classes of each item in the batch, or nothing if the labels do not fit this output.
    void PrintBest(const Tensor& output) const;

    /// The best class of each item in the batch, as in "cat (class 3)  0.9500". Empty if the labels do not fit.
    std::vector<std::string> NameWinners(const Tensor& output) const;

private:
    bool Fits(const TensorInfo& output) const;
    std::uint64_t CountItems(const Tensor& output) const;
    /// Describes at most `count` classes of one item, the best first.
    std::vector<std::string> Rank(const Tensor& output, std::uint64_t item, std::size_t count) const;

    std::string m_Path;
    std::vector<std::string> m_Names;
};

} // namespace ulna::cli
