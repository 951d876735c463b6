// Turns folders of input files into a list of runs.
#pragma once

#include <string>
#include <vector>

namespace ulna::cli
{

/// Where a command writes. Either may be empty.
struct OutputFolders
{
    std::string arrays;
    std::string drawings;
};

struct FolderItem
{
    std::string name;               ///< The path of its first file within that file's folder: "cats/tom.jpg".
    std::vector<std::string> files; ///< One from each folder.
};

/// Finds the input files in the folders and below them, sorted by name, and warns of other files. Files in different
/// folders make one run if their names differ at most in the extension. Hidden files are skipped, and so are the
/// `outputs`, which may hold earlier results. Throws if a folder has no input file.
std::vector<FolderItem> ListItems(const std::vector<std::string>& folders, const OutputFolders& outputs);

} // namespace ulna::cli
