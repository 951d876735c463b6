// The discrete Fourier transform, in double precision and in O(n log n) time for every length.
#include "backends/reference/Kernels.hpp"
#include "base/Budget.hpp"
#include "tensor/Strides.hpp"

#include <kissfft/kissfft.hh>

#include <algorithm>
#include <bit>
#include <complex>
#include <map>
#include <numbers>
#include <vector>

namespace ulna::reference
{
namespace
{

using Complex = std::complex<double>;

/// The tables and buffers for transforms of one length, n.
///
/// KISS FFT takes O(n p) time for a prime factor p of n. A length with a large one goes through Bluestein's algorithm,
/// which writes the transform as a convolution, and computes that with FFTs whose length is a power of two:
///
///     X[k] = chirp[k] * sum_j (x[j] * chirp[j]) * conj(chirp[k - j]),   where chirp[k] = exp(-i pi k^2 / n)
class FftPlan
{
public:
    explicit FftPlan(std::size_t length)
        : m_Signal(GetFftLength(length)), m_Spectrum(m_Signal.size()), m_Fft(m_Signal.size(), /*inverse=*/false)
    {
        const std::size_t padded = m_Signal.size();
        if (padded == length)
            return;
        m_Chirp.resize(length);
        for (std::size_t k = 0; k < length; ++k)
        {
            // The chirp repeats when k^2 grows by 2n. Reducing k^2 as an integer keeps the angle accurate.
            const auto phase = static_cast<double>(std::uint64_t{k} * k % (2 * length));
            m_Chirp[k] = std::polar(1.0, -std::numbers::pi * phase / static_cast<double>(length));
            m_Signal[k] = m_Signal[(padded - k) % padded] = std::conj(m_Chirp[k]) / static_cast<double>(padded);
        }
        m_Filter.resize(padded);
        RunFft(m_Filter);
    }

    /// An upper bound on the memory of a plan: four buffers and the twiddle factors.
    static std::uint64_t CountBytes(std::size_t length) { return 5 * sizeof(Complex) * GetFftLength(length); }

    /// Where the caller writes the n samples before each Transform().
    Complex* GetSignal() { return m_Signal.data(); }

    /// Gives the n frequencies, which stay valid until the next call.
    const Complex* Transform()
    {
        if (m_Chirp.empty())
            return RunFft(m_Spectrum);
        const std::size_t padded = m_Signal.size();
        for (std::size_t k = 0; k < padded; ++k)
            m_Signal[k] = k < m_Chirp.size() ? m_Signal[k] * m_Chirp[k] : 0;
        RunFft(m_Spectrum);
        // Transforming the conjugate, and conjugating the result, gives the inverse transform.
        for (std::size_t k = 0; k < padded; ++k)
            m_Signal[k] = std::conj(m_Spectrum[k] * m_Filter[k]);
        RunFft(m_Spectrum);
        for (std::size_t k = 0; k < m_Chirp.size(); ++k)
            m_Spectrum[k] = std::conj(m_Spectrum[k]) * m_Chirp[k];
        return m_Spectrum.data();
    }

private:
    /// n itself if its prime factors are small, and otherwise a length that holds Bluestein's convolution.
    static std::size_t GetFftLength(std::size_t length)
    {
        constexpr std::size_t largestDirectFactor = 61;
        std::size_t rest = length;
        for (std::size_t factor = 2; factor <= largestDirectFactor && rest > 1; ++factor)
        {
            while (rest % factor == 0)
                rest /= factor;
        }
        return rest == 1 ? length : std::bit_ceil(2 * length - 1);
    }

    const Complex* RunFft(std::vector<Complex>& result) const
    {
        budget::CheckCancelled();
        m_Fft.transform(m_Signal.data(), result.data());
        return result.data();
    }

    std::vector<Complex> m_Signal;
    std::vector<Complex> m_Spectrum;
    kissfft<double> m_Fft;
    std::vector<Complex> m_Chirp;  ///< Empty unless Bluestein's algorithm is used.
    std::vector<Complex> m_Filter; ///< The transform of conj(chirp), divided by its length for the inverse.
};

/// Each thread keeps its plans, so that a steady run allocates nothing. It drops them all when a new one would take
/// them past a fixed total.
FftPlan& GetFftPlan(std::size_t length)
{
    constexpr std::uint64_t maxCachedBytes = 64 << 20;
    thread_local std::map<std::size_t, FftPlan> plans;
    if (const auto found = plans.find(length); found != plans.end())
        return found->second;
    std::uint64_t bytes = FftPlan::CountBytes(length);
    budget::CheckMemory(bytes);
    for (const auto& cached : plans)
        bytes += FftPlan::CountBytes(cached.first);
    if (bytes > maxCachedBytes)
        plans.clear();
    return plans.try_emplace(length, length).first->second;
}

} // namespace

void Compute(const FourierDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const std::size_t size = inputs[0].GetShape()[layer.axis];
    const std::size_t kept = outputs[0].GetShape()[layer.axis];
    // There is no complex128 type, so a float64 tensor holds pairs of real and imaginary parts on its last axis.
    const bool isPairs = inputs[0].GetDataType() == DataType::Float64;
    const std::size_t parts = isPairs ? 2 : 1;
    const auto inner = static_cast<std::size_t>(DenseStrides(inputs[0].GetShape(), 1)[layer.axis]) / parts;
    const bool isReal = inputs[0].GetDataType() == DataType::Float32;

    FftPlan& plan = GetFftPlan(size);
    Complex* const signal = plan.GetSignal();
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
        const Complex* const spectrum = plan.Transform();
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
