// The names of a model's classes.
#pragma once

#include "answers/Answer.hpp"

#include <memory>

namespace ulna::cli
{

class Labels
{
public:
    /// `source` names them in messages. Copies share the names.
    Labels(std::string source, std::vector<std::string> names);
    /// Reads a file as ParseLabels() does. Throws if it has no label.
    static Labels Read(const std::string& path);

    std::size_t GetCount() const { return m_Names->size(); }
    /// A class that is past the last label gets no name.
    ScoredClass Name(std::size_t index, double score) const;

    /// Whether the output has a score for each label, for each item of its batch.
    bool Fits(const TensorInfo& output) const;
    /// Throws unless they fit one of the outputs.
    void RequireFit(const std::string& modelName, const std::vector<TensorInfo>& outputs) const;
    /// Throws if there are labels, but not this many.
    void RequireCount(std::size_t classes) const;

    /// The best five classes of one item, in an output that has so many scores for each.
    std::vector<ScoredClass> Rank(const Tensor& output, std::size_t item, std::size_t classes) const;

private:
    std::string m_Source;
    std::shared_ptr<const std::vector<std::string>> m_Names;
};

} // namespace ulna::cli
