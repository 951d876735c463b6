// Holds a backend to CpuRef on seeded random layers. It reaches the backend through an Engine alone, so it serves
// for any: add one to Subjects().
#pragma once

#include "support/Models.hpp"

#include <ulna/backends/IBackend.hpp>

#include <gtest/gtest.h>

#include <random>

namespace ulna::test
{

struct Subject
{
    std::string name;
    std::shared_ptr<IBackend> backend; ///< Null for the GpuAcc plug-in, which leaves what it refuses to CpuRef.
    std::map<std::string, std::string> options = {};
    bool computesInFloat16 = false; ///< Where that is asked for.

    friend void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }
};

/// CpuAcc at each level that this CPU has, with the widest level's shapes, and with tall microkernels. With
/// ULNA_TEST_GPU set, GpuAcc in their place, with and without shared memory: its driver takes many minutes to compile
/// the kernels of all the cases.
std::vector<Subject> Subjects();

/// A number from the environment.
unsigned ReadVariable(const char* name, unsigned otherwise);

Engine MakeEngine(const Model& model, const Subject& subject, unsigned threads, DataType precision = DataType::Float32);

/// Its numbers are the same with every standard library.
class Random
{
public:
    explicit Random(unsigned seed) : m_Engine(seed) {}

    /// Both ends included.
    unsigned Between(unsigned low, unsigned high) { return low + static_cast<unsigned>(m_Engine() % (high - low + 1)); }
    bool OneIn(unsigned n) { return Between(1, n) == 1; }
    float Uniform(float low, float high);
    Floats Uniform(const TensorShape& shape, float low, float high);
    /// Often below one vector, and often a few vectors with any remainder.
    unsigned Channels() { return Between(1, OneIn(3) ? 8 : 80); }
    TensorShape Shape(unsigned rank);

    /// int8 or uint8.
    DataType ByteType() { return OneIn(2) ? DataType::QAsymmS8 : DataType::QAsymmU8; }
    /// A quantized tensor whose numbers span about `range`. The scale is often a power of two, which makes exact ties
    /// common, and the zero point often extreme.
    TensorInfo Quantized(const TensorShape& shape, DataType type, float range = 4);
    /// Any stored integers, at times only the extremes. Floats are eighths from -40 to 40, with a few NaNs and
    /// infinities.
    OwnedTensor Fill(const TensorInfo& info);

private:
    std::mt19937 m_Engine;
};

struct Case
{
    Shapes inputs;
    Build build;
    /// How many float32 roundings may add up in one result. 0 asks for the same numbers.
    double roundings = 0;
    float low = -1; ///< The inputs' range.
    float high = 1;
    bool withSpecials = false;                                   ///< Puts NaNs and infinities among the inputs.
    std::function<void(std::vector<Floats>& inputs)> alter = {}; ///< Changes the inputs after they are drawn.
    float usualSum = 1; ///< About how large its sums are, if an activation hides that from the results.
};

/// The kernels that a test is for, on each backend: parts of their names, with | between them.
struct KernelNames
{
    const char* cpu;
    const char* gpu; ///< Null if GpuAcc must refuse every case.
};

/// A model with inputs and outputs of any type, which must give the same bytes as on CpuRef.
struct ExactCase
{
    Infos inputs;
    Build build;
};

class Differential : public testing::TestWithParam<Subject>
{
protected:
    /// Runs each case on buffers with gaps and guard bytes, then on dense ones that touch unmapped pages, where one
    /// thread and three must agree to the bit. ULNA_TEST_SEED moves the seeds, and a failure prints its own.
    /// ULNA_TEST_CASES caps the number of cases.
    ///
    /// A case counts only if the subject takes all of its layers, and runs one of them with one of the `kernels`. The
    /// test draws until so many have counted, and fails if too few do.
    ///
    /// Each case that a precision of float16 gives other kernels also runs with that, if its numbers are moderate.
    static void Check(unsigned cases, const KernelNames& kernels, const std::function<Case(Random&)>& make);
    /// The same with a precision of float16 alone, where `roundings` counts those of float16.
    static void CheckInFloat16(unsigned cases, const char* kernels, const std::function<Case(Random&)>& make);
    /// The same, with inputs from Random::Fill().
    static void CheckExactly(unsigned cases, const KernelNames& kernels, const std::function<ExactCase(Random&)>& make);
};

/// For the subjects that compute in float16.
class Float16Layers : public Differential
{};

/// For the products on integers. Its subjects also have the microkernels that this CPU may lack.
class IntegerGemm : public Differential
{};

} // namespace ulna::test
