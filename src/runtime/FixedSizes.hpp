#pragma once

#include "graph/program/Program.hpp"

#include <mutex>

namespace ulna
{

/// Holds an engine's inputs to the sizes that the file declares as fixed, or to those that the caller has asked for.
/// Any thread may use it.
class FixedSizes
{
public:
    /// Lets the entry's inputs have these shapes from now on.
    void Allow(const Entry& entry, Span<TensorInfo> inputs);
    /// Allows all that another engine of the same model does.
    void Inherit(const FixedSizes& other);

    /// Throws InvalidArgumentException, with the remedy. A wrong type or rank is left for the runner to refuse.
    /// It allocates nothing.
    void Check(const TensorSpec& spec, const TensorInfo& given) const;

private:
    struct Resized
    {
        const TensorSpec* input;
        TensorShape shape;

        bool operator==(const Resized&) const = default;
    };

    mutable std::mutex m_Mutex;
    std::vector<Resized> m_Allowed;
};

} // namespace ulna
