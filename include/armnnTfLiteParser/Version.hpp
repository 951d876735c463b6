// The version of the parser's API that these headers follow.
#pragma once

#define TFLITE_PARSER_MAJOR_VERSION 24
#define TFLITE_PARSER_MINOR_VERSION 7
#define TFLITE_PARSER_PATCH_VERSION 1
#define TFLITE_PARSER_VERSION "24.7.1"
