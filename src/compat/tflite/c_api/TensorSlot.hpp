#pragma once

#include "compat/tflite/Abi.hpp"
#include "compat/tflite/c_api/Errors.hpp"
#include "internal/Interface.hpp"

#include <ulna/Tensor.hpp>

#include <cstdlib>
#include <memory>
#include <optional>

namespace ulna::c_api
{

/// One TfLiteTensor, and all that it points to. Programs keep its address, and read its members directly.
class TensorSlot
{
public:
    /// Both arguments must outlive it. A constant gets its data here, and any other tensor in Allocate().
    TensorSlot(const internal::TfLiteFile::Tensor& declared, const Reporter& reporter);
    TensorSlot(const TensorSlot&) = delete;
    TensorSlot& operator=(const TensorSlot&) = delete;

    TfLiteTensor& GetStruct() { return m_Struct; }
    const internal::TfLiteFile::Tensor& GetDeclared() const { return m_Declared; }
    const TensorInfo& GetInfo() const { return m_Info; }
    /// The tensor for the engine. It follows a pointer that a program has put in the struct.
    Tensor GetTensor() const { return {m_Info, m_Struct.data.data}; }

    /// Changes the type and the shape. The tensor then has no data until Allocate().
    void SetInfo(const TensorInfo& info);
    /// Gives it memory: the same as before if that has room, and otherwise new zeros. Throws if the caller's own memory
    /// is too small.
    void Allocate(bool isDynamic = false);
    void UseCallersMemory(const TfLiteCustomAllocation& memory);

    /// The reporter of the interpreter that a struct belongs to. Any other struct reports to standard error.
    static Reporter FindReporter(const TfLiteTensor* tensor);

private:
    struct Free
    {
        void operator()(void* array) const { std::free(array); }
    };
    template <typename Array>
    using ArrayPtr = std::unique_ptr<Array, Free>;

    void DescribeQuantization();

    const internal::TfLiteFile::Tensor& m_Declared;
    TfLiteTensor m_Struct = {};
    TensorInfo m_Info;

    ArrayPtr<TfLiteIntArray> m_Sizes; ///< It has room for any rank, so that it never moves.
    ArrayPtr<TfLiteIntArray> m_Signature;
    ArrayPtr<TfLiteFloatArray> m_Scales;
    ArrayPtr<TfLiteIntArray> m_ZeroPoints;
    TfLiteAffineQuantization m_Affine = {};

    std::shared_ptr<const void> m_Constant;
    OwnedTensor m_Memory;
    std::optional<TfLiteCustomAllocation> m_CallersMemory;
};

} // namespace ulna::c_api
