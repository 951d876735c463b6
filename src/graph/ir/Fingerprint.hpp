#pragma once

#include "internal/SymOperation.hpp"

#include <ulna/backends/Constant.hpp>

#include <cstddef>

namespace ulna
{

/// Builds a 128-bit identity from a sequence of values, with XXH3. The same calls give the same identity in every
/// process. It is not cryptographic: it tells constants apart, but does not resist a crafted collision.
class Fingerprint
{
public:
    Fingerprint& Add(std::uint64_t word);
    Fingerprint& AddBytes(const void* bytes, std::size_t size);
    Fingerprint& Add(const ConstantId& id);
    Fingerprint& Add(const TensorShape& shape);
    Fingerprint& Add(const TensorInfo& info);
    /// Every field of a primitive's descriptor, found by reflection, so that a new one needs no code here.
    Fingerprint& Add(const Operation& operation);
    /// These take in expressions, and not their hints. The result means something only within one ShapeEnv.
    Fingerprint& AddSymbolic(const SymInfo& info);
    Fingerprint& AddSymbolic(const SymOperation& operation);

    ConstantId Get() const { return m_State; }

private:
    ConstantId m_State = {1, 2};
};

} // namespace ulna
