// The accumulation that convolutions and matrix products share, for each of their data types.
#pragma once

#include "backends/reference/Kernels.hpp"

#include <algorithm>

namespace ulna::reference
{

/// Computes the output of a convolution or matrix product row by row. A row is the channels of one pixel, or one row of
/// a matrix.
class RowSums
{
public:
    /// In elements.
    struct WeightLayout
    {
        std::int64_t depth;         ///< The length of one run of input elements.
        std::int64_t depthStride;   ///< Between the weights of neighbours in such a run.
        std::int64_t channelStride; ///< Between the weights of neighbouring output channels.
        std::int64_t groups;        ///< Each group of output channels reads the run that follows the previous group's.
    };

    RowSums(Inputs inputs, const Tensor& output, const WeightLayout& layout);

    /// `addRuns` must call Add() for each run of inputs that the row sums. It is called for each block of channels.
    template <typename AddRuns>
    void WriteNextRow(const AddRuns& addRuns)
    {
        for (m_First = 0; m_First < m_Channels; m_First += Block)
        {
            m_Count = std::min(Block, m_Channels - m_First);
            StartBlock();
            addRuns();
            Store();
        }
    }

    /// The offsets are those of the first group's run, and of its weights for the first output channel.
    void Add(std::int64_t input, std::int64_t weights) { (this->*m_Add)(input, weights); }

private:
    using Adder = void (RowSums::*)(std::int64_t, std::int64_t);
    static constexpr std::int64_t Block = 256;

    template <typename Input>
    static Adder ChooseAdder(DataType weights);
    template <typename Input, typename Weight>
    void AddAs(std::int64_t input, std::int64_t weights);
    void StartBlock();
    void Store();

    Inputs m_Inputs;
    const Tensor& m_Output;
    WeightLayout m_Layout;
    std::int64_t m_Channels;
    Adder m_Add = nullptr;
    std::int32_t m_DataOffset = 0;
    std::int64_t m_Written = 0;
    // The block of channels in hand, and its sums in one of the two arrays.
    std::int64_t m_First = 0;
    std::int64_t m_Count = 0;
    std::array<std::int32_t, Block> m_WeightOffsets = {};
    std::array<double, Block> m_Reals = {};
    std::array<std::int64_t, Block> m_Integers = {};
};

} // namespace ulna::reference
