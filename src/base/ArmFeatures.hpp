// What the system says of an Arm CPU's optional instructions. All are false on any other. Platform.cpp defines it.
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
