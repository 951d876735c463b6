#include "io/Folders.hpp"

#include "io/Files.hpp"
#include "io/Fitting.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <filesystem>

namespace ulna::cli
{
namespace
{

namespace fs = std::filesystem;

struct Entry
{
    std::string stem; ///< `name` without its extension.
    std::string name;

    auto operator<=>(const Entry&) const = default;
};

struct Listing
{
    std::vector<Entry> inputs;
    std::vector<std::string> others;
};

/// Links to files count as files. Links to folders are not followed, since they may form a cycle.
void Walk(const fs::path& folder, const std::string& prefix, const OutputFolders& excluded, Listing& listing)
{
    std::error_code error;
    std::error_code ignored;
    for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator(); next.increment(error))
    {
        const std::string own = next->path().filename();
        const std::string name = prefix + own;
        if (own.starts_with('.'))
            continue;
        if (fs::is_directory(next->symlink_status(ignored)))
        {
            if (!AreSame(next->path(), excluded.arrays) && !AreSame(next->path(), excluded.drawings))
                Walk(next->path(), name + '/', excluded, listing);
        }
        // Reading a pipe or a device might never end. A broken link is kept, so that its run tells what is wrong.
        else if (HasInputExtension(name) && !next->is_other(ignored))
            listing.inputs.push_back({name.substr(0, name.rfind('.')), name});
        else
            listing.others.push_back(name);
    }
    if (error)
        Fail("{}: cannot read the folder: {}", folder.string(), error.message());
}

std::vector<Entry> List(const std::string& folder, const OutputFolders& outputs)
{
    if (AreSame(folder, outputs.arrays))
        Fail("{}: -o needs a folder other than that of the inputs, since it makes a folder of each one's name", folder);
    if (AreSame(folder, outputs.drawings))
        Fail("{}: --draw needs a folder other than that of the inputs, or its pictures would become inputs", folder);
    Listing listing;
    Walk(folder, "", outputs, listing);
    constexpr const char* kinds = ".jpg, .jpeg, .png, .webp, .npy, .bin or .raw";
    if (listing.inputs.empty())
        Fail("{}: the folder has no {} file", folder, kinds);
    if (!listing.others.empty())
        Tell("warning", Format("{}: left out {} other than {}, such as {}", folder,
                               Count(listing.others.size(), "file"), kinds, std::ranges::min(listing.others)));
    std::ranges::sort(listing.inputs);
    return std::move(listing.inputs);
}

std::string PathOf(const std::string& folder, const Entry& entry) { return fs::path(folder) / entry.name; }

} // namespace

std::vector<FolderItem> ListItems(const std::vector<std::string>& folders, const OutputFolders& outputs)
{
    const std::vector<Entry> leaders = List(folders[0], outputs);
    std::vector<FolderItem> items;
    for (const Entry& entry : leaders)
        items.push_back({entry.name, {PathOf(folders[0], entry)}});
    for (std::size_t k = 1; k < folders.size(); ++k)
    {
        const std::vector<Entry> partners = List(folders[k], outputs);
        const auto [leader, partner] = std::ranges::mismatch(leaders, partners, {}, &Entry::stem, &Entry::stem);
        constexpr const char* unpaired = "{} has no file of its name in {}: folders for several inputs must match";
        if (leader != leaders.end() && (partner == partners.end() || leader->stem < partner->stem))
            Fail(unpaired, PathOf(folders[0], *leader), folders[k]);
        if (partner != partners.end())
            Fail(unpaired, PathOf(folders[k], *partner), folders[0]);
        for (std::size_t item = 0; item < items.size(); ++item)
            items[item].files.push_back(PathOf(folders[k], partners[item]));
    }
    return items;
}

} // namespace ulna::cli
