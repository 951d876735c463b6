// The optional Arm instructions that the operating system reports. Every flag is false on other architectures.
// GetArmFeatures() is defined in Platform.cpp.
#pragma once

namespace ulna::platform
{

struct ArmFeatures
{
    bool dotProduct = false;
    bool int8Matrices = false;
};

ArmFeatures GetArmFeatures();

} // namespace ulna::platform
