// Programs include this by name, with or without its folder.
#pragma once

#include <armnnDelegate/armnn_delegate.hpp>
