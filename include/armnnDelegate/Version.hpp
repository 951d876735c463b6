// The version of the delegate's API that these headers follow.
#pragma once

#define DELEGATE_MAJOR_VERSION 29
#define DELEGATE_MINOR_VERSION 1
#define DELEGATE_PATCH_VERSION 0
#define DELEGATE_VERSION "29.1.0"
