#pragma once

#include "graph/program/Program.hpp"

#include <mutex>

namespace ulna
{

/// Checks that an engine's inputs have the sizes that the file declares as fixed, or shapes that the caller has
/// explicitly resized them to. It is thread-safe.
class FixedSizes
{
public:
    /// Lets the entry's inputs have these shapes from now on.
    void Allow(const Entry& entry, Span<TensorInfo> inputs);
    /// Allows every shape that another engine of the same model allows.
    void Inherit(const FixedSizes& other);

    /// Throws InvalidArgumentException, with the remedy, if the shape is not allowed. A wrong type or rank is left for
    /// the runner to report. It allocates nothing.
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
