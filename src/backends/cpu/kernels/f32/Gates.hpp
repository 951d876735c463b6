// All that a recurrent step does after its product, in one pass, for the cells that models mostly have.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

inline void LstmGates(const GateRows& step)
{
    const Size cells = step.cells;
    const Vec low = Splat(step.low);
    const Vec high = Splat(step.high);
    for (Size row = 0; row < step.rows; ++row)
    {
        const float* inputProjection = step.inputProjection + row * step.inputProjectionStride;
        const float* products = step.products + row * 4 * cells;
        float* memory = step.memory + row * step.memoryStride;
        for (Size c = 0; c < cells; c += Lanes)
        {
            const Size count = cells - c;
            Vec sums[4];
            ULNA_UNROLL
            for (Size gate = 0; gate < 4; ++gate)
                sums[gate] =
                    LoadUpTo(inputProjection + gate * cells + c, count) + LoadUpTo(products + gate * cells + c, count);
            const Vec added = Sigmoid(sums[0]) * Tanh(sums[3]);
            const Vec cell = ClampTo(Fma(Sigmoid(sums[1]), LoadUpTo(memory + c, count), added), low, high);
            StoreUpTo(memory + c, cell, count);
            StoreUpTo(step.output + row * step.outputStride + c, Sigmoid(sums[2]) * Tanh(cell), count);
        }
    }
}

inline void GruGates(const GateRows& step)
{
    const Size cells = step.cells;
    for (Size row = 0; row < step.rows; ++row)
    {
        const float* inputProjection = step.inputProjection + row * step.inputProjectionStride;
        const float* products = step.products + row * 3 * cells;
        float* memory = step.memory + row * step.memoryStride;
        for (Size c = 0; c < cells; c += Lanes)
        {
            const Size count = cells - c;
            const Vec update = Sigmoid(LoadUpTo(inputProjection + c, count) + LoadUpTo(products + c, count));
            const Vec reset =
                Sigmoid(LoadUpTo(inputProjection + cells + c, count) + LoadUpTo(products + cells + c, count));
            const Vec recalled = LoadUpTo(products + 2 * cells + c, count) + LoadUpTo(step.bias + c, count);
            const Vec candidate = Tanh(Fma(reset, recalled, LoadUpTo(inputProjection + 2 * cells + c, count)));
            const Vec state = Fma(update, LoadUpTo(memory + c, count), (Splat(1) - update) * candidate);
            StoreUpTo(memory + c, state, count);
            StoreUpTo(step.output + row * step.outputStride + c, state, count);
        }
    }
}

ULNA_END_KERNELS
