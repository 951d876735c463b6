#include "runtime/Options.hpp"

#include "Text.hpp"

#include <cstdlib>

namespace ulna::opencl
{
namespace
{

[[noreturn]] void RefuseValue(const std::string& name, const std::string& value, const char* expected)
{
    throw InvalidArgumentException(Format("the option GpuAcc.{} must be {}, not '{}'", name, expected, value));
}

bool ReadSwitch(const std::string& name, const std::string& value)
{
    if (value == "on" || value == "true" || value == "1")
        return true;
    if (value == "off" || value == "false" || value == "0")
        return false;
    RefuseValue(name, value, "on or off");
}

unsigned ReadLevel(const std::string& name, const std::string& value)
{
    if (value.size() != 1 || value[0] < '0' || value[0] > '3')
        RefuseValue(name, value, "from 0 to 3");
    return static_cast<unsigned>(value[0] - '0');
}

std::array<int, 3> ReadTile(const std::string& name, const std::string& value)
{
    for (const int columns : {4, 8, 16})
    {
        for (int rows = 1; rows <= 8; ++rows)
        {
            for (int splits = 1; splits <= 16; splits *= 2)
            {
                if (value == Format(splits == 1 ? "{}x{}" : "{}x{}x{}", rows, columns, splits))
                    return {rows, columns, splits};
            }
        }
    }
    RefuseValue(name, value, "like 8x4 or 1x4x16: 1 to 8 rows; 4, 8 or 16 columns; and maybe 2, 4, 8 or 16 splits");
}

/// As the XDG base directories have it.
std::string GetDefaultCache()
{
    if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches && caches[0] == '/')
        return Format("{}/ulna/gpu", caches);
    const char* home = std::getenv("HOME");
    return home && home[0] == '/' ? Format("{}/.cache/ulna/gpu", home) : "";
}

} // namespace

Options::Options(const Settings& settings) : cache(GetDefaultCache())
{
    for (const auto& [name, value] : settings)
    {
        if (name == "device")
            device = value;
        else if (name == "float16")
            float16 = ReadSwitch(name, value);
        else if (name == "fusion")
            fusion = ReadSwitch(name, value);
        else if (name == "shared-memory")
            sharedMemory = ReadSwitch(name, value);
        else if (name == "cache")
            cache = value == "off" ? "" : value;
        else if (name == "tuning")
            tuning = ReadLevel(name, value);
        else if (name == "tuning-file")
            tuningFile = value;
        else if (name == "tile")
            tile = ReadTile(name, value);
        else
            throw InvalidArgumentException(Format("GpuAcc has no option '{}'; it has device, float16, fusion, "
                                                  "shared-memory, cache, tile, tuning and tuning-file",
                                                  name));
    }
    if (tuningFile.empty() && !cache.empty())
        tuningFile = cache + "/work-groups.txt";
}

} // namespace ulna::opencl
