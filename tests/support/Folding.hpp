#pragma once

#include "backends/reference/RefBackend.hpp"
#include "graph/ir/GraphRecorder.hpp"

#include <gtest/gtest.h>

namespace ulna::test
{

/// For tests whose operands are all constants, so that the builder's folding computes the result.
class Folding : public testing::Test
{
protected:
    template <typename T>
    ValueId Constant(const TensorInfo& info, const std::vector<T>& elements)
    {
        return builder.AddConstant(info, elements.data());
    }

    template <typename T>
    std::vector<T> Read(ValueId value) const
    {
        const std::shared_ptr<const void> bytes = builder.GetConstant(value)->Read();
        const auto* first = static_cast<const T*>(bytes.get());
        return {first, first + builder.Info(value).GetNumElements().Pin()};
    }

    GraphRecorder builder{reference::Evaluate};
};

} // namespace ulna::test
