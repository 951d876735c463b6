// Ulna deprecates nothing, so that programs for every release build without warnings. These are for programs' own use.
#pragma once

#define ARMNN_NO_DEPRECATE_WARN_BEGIN                                                                                  \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wdeprecated-declarations\"")
#define ARMNN_NO_DEPRECATE_WARN_END _Pragma("GCC diagnostic pop")
#define ARMNN_SUPRESS_DEPRECATE_WARNING(statement)                                                                     \
    ARMNN_NO_DEPRECATE_WARN_BEGIN statement;                                                                           \
    ARMNN_NO_DEPRECATE_WARN_END

#define ARMNN_DEPRECATED [[deprecated]]
#define ARMNN_DEPRECATED_MSG(message) [[deprecated(message)]]
#define ARMNN_DEPRECATED_MSG_REMOVAL_DATE(message, release) [[deprecated(message ". It goes in " release)]]
#define ARMNN_DEPRECATED_MSG_CHANGE_DATE(message, release) [[deprecated(message ". It changes in " release)]]
#define ARMNN_DEPRECATED_ENUM ARMNN_DEPRECATED
#define ARMNN_DEPRECATED_ENUM_MSG(message) ARMNN_DEPRECATED_MSG(message)
