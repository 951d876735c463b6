#pragma once

#include <ulna/Export.hpp>
#include <ulna/TensorInfo.hpp>

#include <array>
#include <cstdint>
#include <memory>

namespace ulna
{

/// Within one model, constants with equal identities hold equal values. An identity comes from where the model stores
/// the constant, or from how it is computed, so each process that loads the model gives it the same one. It does not
/// tell one model from another.
using ConstantId = std::array<std::uint64_t, 2>;

/// A tensor that is known before any run, such as a layer's weights. It takes no memory until it is read. It may be a
/// range of the model's file, or a lazy operation on other constants that is computed on each read.
///
///     const std::shared_ptr<const void> bytes = layer.GetInputs()[1].constant->Read();
///     const auto* weights = static_cast<const float*>(bytes.get());
class ULNA_API Constant
{
public:
    virtual ~Constant() = default;

    virtual const TensorInfo& GetInfo() const = 0;
    virtual ConstantId GetIdentity() const = 0;

    /// Returns the dense elements, aligned for their type. Release the result as soon as you can, because it may hold a
    /// copy from the file, or a computed tensor.
    virtual std::shared_ptr<const void> Read() const = 0;
    /// Copies some of those bytes, if they are stored. Returns false if they would all have to be computed first.
    virtual bool CopyPart(std::uint64_t /*offset*/, std::uint64_t /*size*/, void* /*to*/) const { return false; }
    /// Whether its elements are float32 that were widened from float16, so that narrowing them again loses nothing.
    virtual bool IsWidenedFloat16() const { return false; }
};

using ConstantPtr = std::shared_ptr<const Constant>;

} // namespace ulna
