// The version of Arm NN's API that these headers follow. ulna::GetLibraryVersion() gives Ulna's own.
#pragma once

#define STRINGIFY_MACRO(s) #s
#define STRINGIFY_VALUE(s) STRINGIFY_MACRO(s)

#define ARMNN_MAJOR_VERSION 35
#define ARMNN_MINOR_VERSION 0
#define ARMNN_PATCH_VERSION 0
#define ARMNN_VERSION "35.0.0"
