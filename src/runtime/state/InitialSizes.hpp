#pragma once

#include "graph/program/Cursor.hpp"

namespace ulna
{

/// The sizes that carried tensors start with, where the model leaves them open.
///
/// An open axis either grows, as a cache's length does, and so starts empty, or keeps its size, as a batch does. Files
/// do not say which, so these are *guesses*, numbered in the order in which to try them:
///
/// - In guess 0, an axis that has the name of an axis of the run's inputs takes that size, and any other starts empty.
/// - Each bit of a later guess reverses that for one name. An axis that no input names then takes the size of the first
///   input's first axis.
///
/// A guess holds if the run's results bear it out: the empty axes have grown, and the others have not changed.
class InitialSizes
{
public:
    explicit InitialSizes(const std::vector<Variable>& variables);

    bool AreAllFixed() const { return m_Axes.empty(); }
    unsigned CountGuesses() const;
    /// Sets the open sizes in `state`, for a run on inputs of these shapes.
    void Guess(unsigned guess, const Entry& entry, Span<TensorShape> inputs, StateInfos& state) const;
    bool Holds(const StateInfos& guessed, const StateInfos& results) const;

private:
    struct OpenAxis
    {
        std::size_t variable;
        unsigned axis;
        std::size_t name; ///< An index into m_Names.
    };

    std::vector<OpenAxis> m_Axes;
    /// Axes with no name share one if their tensors are declared alike.
    std::vector<std::string> m_Names;
};

} // namespace ulna
