// What lies around the pixels in JPEG and PNG files, and stb does not look at.
#pragma once

#include <string_view>

namespace ulna::cli
{

/// EXIF's number, from 1 for upright to 8. Viewers show a picture with damaged EXIF data as it is stored, so that is 1.
unsigned ReadOrientation(std::string_view jpeg);

/// Whether it has Huffman tables, and each is whole. Before version 2.28, stb writes past its own if one is not.
bool HasSoundTables(std::string_view jpeg);

/// Whether its critical chunks are whole and match their checksums. Without them, damage can pass for other pixels.
bool HasSoundChunks(std::string_view png);

} // namespace ulna::cli
