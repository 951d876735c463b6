// The names and counter ids that Arm NN gives to Arm's Streamline. Ulna itself does not talk to that.
#pragma once

#include <armnn/Version.hpp>

#include <cstdint>
#include <string>

namespace arm
{
namespace pipe
{

constexpr std::uint16_t NETWORK_LOADS = 0;
constexpr std::uint16_t NETWORK_UNLOADS = 1;
constexpr std::uint16_t REGISTERED_BACKENDS = 2;
constexpr std::uint16_t UNREGISTERED_BACKENDS = 3;
constexpr std::uint16_t INFERENCES_RUN = 4;
constexpr std::uint16_t MAX_ARMNN_COUNTER = INFERENCES_RUN;

const std::string ARMNN_SOFTWARE_INFO = "ArmNN";
const std::string ARMNN_HARDWARE_VERSION;
const std::string ARMNN_SOFTWARE_VERSION =
    "Armnn " STRINGIFY_VALUE(ARMNN_MAJOR_VERSION) "." STRINGIFY_VALUE(ARMNN_MINOR_VERSION);

} // namespace pipe
} // namespace arm
