// All that a step of the usual LSTM or GRU does after its GEMM, in one pass. With x the input projection, and p the
// product of the state and the recurrent weights, a row of each holds its gates side by side:
//
//     LSTM  | i: cells | f: cells | o: cells | g: cells |
//           cell   = clamp(sigmoid(x.f + p.f) * cell + sigmoid(x.i + p.i) * tanh(x.g + p.g))
//           output = sigmoid(x.o + p.o) * tanh(cell)
//
//     GRU   | z: cells | r: cells | n: cells |
//           z      = sigmoid(x.z + p.z)
//           output = state = z * state + (1 - z) * tanh(x.n + sigmoid(x.r + p.r) * (p.n + bias))
//
// It takes one vector of cells at a time. At most four values are live; the other registers hold the constants of exp.
#pragma once

#include "backends/cpu/kernels/Math.hpp"

ULNA_BEGIN_KERNELS

template <bool IsLstm>
void Gates(const GateRows& argument)
{
    const GateRows step = argument;
    const Size cells = step.cells;
    for (Size row = 0; row < step.rows; ++row)
    {
        const float* inputProjection = step.inputProjection + row * step.inputProjectionStride;
        const float* products = step.products + row * (IsLstm ? 4 : 3) * cells;
        float* memory = step.memory + row * step.memoryStride;
        for (Size c = 0; c < cells; c += Lanes)
        {
            const auto load = [&](const float* gates, Size gate) __attribute__((always_inline)) {
                return LoadUpTo(gates + gate * cells + c, cells - c);
            };
            const Vec first = Sigmoid(load(inputProjection, 0) + load(products, 0));
            const Vec second = Sigmoid(load(inputProjection, 1) + load(products, 1));
            Vec kept;
            Vec output;
            if constexpr (IsLstm)
            {
                const Vec added = first * Tanh(load(inputProjection, 3) + load(products, 3));
                kept = ClampTo(Fma(second, load(memory, 0), added), Splat(step.low), Splat(step.high));
                output = Sigmoid(load(inputProjection, 2) + load(products, 2)) * Tanh(kept);
            }
            else
            {
                const Vec candidate =
                    Tanh(Fma(second, load(products, 2) + load(step.bias, 0), load(inputProjection, 2)));
                output = kept = Fma(first, load(memory, 0), (Splat(1) - first) * candidate);
            }
            StoreUpTo(memory + c, kept, cells - c);
            StoreUpTo(step.output + row * step.outputStride + c, output, cells - c);
        }
    }
}

ULNA_END_KERNELS
