#include "backends/reference/Kernels.hpp"
#include "tensor/Strides.hpp"

#include <complex>
#include <numbers>

namespace ulna::reference
{
namespace
{

using Complex = std::complex<double>;

/// Transforms the `size` elements that lie `step` apart. `roots` are those of unity for a size of `size * step`.
/// It halves the problem while the size is even, and sums what is left directly.
void Transform(const Complex* input, Complex* output, std::size_t size, std::size_t step, const Complex* roots,
               CancelCheck& cancel)
{
    if (size % 2 != 0)
    {
        for (std::size_t k = 0; k < size; ++k)
        {
            cancel.Count(static_cast<std::int64_t>(size));
            output[k] = input[0];
            for (std::size_t n = 1; n < size; ++n)
                output[k] += input[n * step] * roots[k * n % size * step];
        }
        return;
    }
    const std::size_t half = size / 2;
    Transform(input, output, half, 2 * step, roots, cancel);
    Transform(input + step, output + half, half, 2 * step, roots, cancel);
    for (std::size_t k = 0; k < half; ++k)
    {
        const Complex odd = output[half + k] * roots[k * step];
        output[half + k] = output[k] - odd;
        output[k] += odd;
    }
}

} // namespace

void Compute(const FourierDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const std::size_t size = inputs[0].GetShape()[layer.axis];
    const std::size_t kept = outputs[0].GetShape()[layer.axis];
    // A pair of doubles is one element here.
    const bool isPairs = inputs[0].GetDataType() == DataType::Float64;
    const std::size_t parts = isPairs ? 2 : 1;
    const auto inner = static_cast<std::size_t>(DenseStrides(inputs[0].GetShape(), 1)[layer.axis]) / parts;
    const bool isReal = inputs[0].GetDataType() == DataType::Float32;

    // Kept, so that a steady run allocates nothing.
    thread_local std::vector<Complex> memory;
    memory.resize(3 * size);
    Complex* roots = memory.data();
    Complex* signal = roots + size;
    Complex* spectrum = signal + size;
    for (std::size_t k = 0; k < size; ++k)
        roots[k] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(size));

    CancelCheck cancel;
    const std::size_t lines = inputs[0].GetNumElements() / parts / size;
    for (std::size_t line = 0; line < lines; ++line)
    {
        for (std::size_t k = 0; k < size; ++k)
        {
            const std::size_t at = (line / inner * size + k) * inner + line % inner;
            if (isPairs)
                signal[k] = Data<Complex>(inputs[0])[at];
            else
                signal[k] = isReal ? Data<float>(inputs[0])[at] : Data<std::complex<float>>(inputs[0])[at];
        }
        Transform(signal, spectrum, size, 1, roots, cancel);
        for (std::size_t k = 0; k < kept; ++k)
        {
            const std::size_t at = (line / inner * kept + k) * inner + line % inner;
            if (isPairs)
                Data<Complex>(outputs[0])[at] = spectrum[k];
            else
                Data<std::complex<float>>(outputs[0])[at] = spectrum[k];
        }
    }
}

} // namespace ulna::reference
