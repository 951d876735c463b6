// TensorFlow Lite has this header in two folders.
#pragma once

#include "../../c/common.h"
