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

/// A tensor that is known before any run. It is lazy: it may be a stretch of the model's file, or a lazy constant over
/// other constants that is followed only when someone reads it.
class ULNA_API Constant
{
public:
    virtual ~Constant() = default;

    virtual const TensorInfo& GetInfo() const = 0;
    virtual ConstantId GetIdentity() const = 0;

    /// The dense elements, aligned for their type. Hold the result no longer than needed: when it goes, so does
    /// the memory of a lazy constant, or the resident pages of a file.
    virtual std::shared_ptr<const void> Read() const = 0;
};

using ConstantPtr = std::shared_ptr<const Constant>;

} // namespace ulna
