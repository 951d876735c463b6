// Programs include this by name.
#pragma once

#include <armnn/Descriptors.hpp>
