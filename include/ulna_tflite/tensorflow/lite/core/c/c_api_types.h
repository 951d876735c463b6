// TensorFlow Lite has this header in two folders.
#pragma once

#include "../../c/c_api_types.h"
