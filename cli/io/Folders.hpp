// The runs that folders of inputs ask for.
#pragma once

#include <string>
#include <vector>

namespace ulna::cli
{

struct FolderItem
{
    std::string name;               ///< The path of its first file within that file's folder: "cats/tom.jpg".
    std::vector<std::string> files; ///< One from each folder.
};

/// Finds the files of inputs in the folders and below them, in the order of their names, and warns of other files.
/// Those of different folders belong together if their names differ at most in the extension. It leaves out what is
/// hidden, and `outputFolder`, which holds the results of an earlier call. Throws if that leaves nothing.
std::vector<FolderItem> ListItems(const std::vector<std::string>& folders, const std::string& outputFolder);

} // namespace ulna::cli
