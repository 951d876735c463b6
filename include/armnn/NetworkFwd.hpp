// Programs include this by name.
#pragma once

#include <armnn/INetwork.hpp>
