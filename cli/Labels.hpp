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

private:
    bool Fits(const TensorInfo& output) const;

    std::string m_Path;
    std::vector<std::string> m_Names;
};

} // namespace ulna::cli
