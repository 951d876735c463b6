#include "compat/armnn/execution/Debugger.hpp"

#include "compat/armnn/execution/Json.hpp"

#include <ulna/backends/Reference.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace armnn
{
namespace
{

using ulna::Format;

/// Gives a quantized tensor's stored integers, and nothing for a complex tensor.
std::vector<double> ReadElements(const ConstTensor& tensor)
{
    std::vector<double> elements(tensor.GetDataType() == DataType::Complex64 ? 0 : tensor.GetNumElements());
    // With the default scale of 1 and offset of 0, dequantizing leaves the stored integers as they are.
    const ConstTensor stored({tensor.GetShape(), tensor.GetDataType()}, tensor.GetMemoryArea());
    if (!elements.empty())
        ulna::ComputeReference(ulna::ConvertDescriptor{DataType::Float64}, {stored},
                               {Tensor({tensor.GetShape(), DataType::Float64}, elements.data())});
    return elements;
}

/// "[[1, 2], [3, 4]]"
std::string Nest(const std::vector<double>& elements, const TensorShape& shape)
{
    const auto countListsStartingAt = [&](std::size_t index) {
        std::size_t lists = 0;
        for (unsigned axis = shape.GetNumDimensions(); axis > 0 && index % shape[axis - 1] == 0; ++lists)
            index /= shape[--axis];
        return lists;
    };
    std::string text;
    for (std::size_t k = 0; k < elements.size(); ++k)
        text += Format("{}{}{:g}{}", k > 0 ? ", " : "", std::string(countListsStartingAt(k), '['), elements[k],
                       std::string(countListsStartingAt(k + 1), ']'));
    return elements.empty() ? "[]" : text;
}

/// Arm NN fixes the folder's name, and anyone can write beside it. So we refuse one that is a link, or another user's.
std::filesystem::path MakeDebugFolder()
{
    std::error_code error;
    std::filesystem::path folder = std::filesystem::temp_directory_path(error) / "ArmNNIntermediateLayerOutputs";
    struct stat status = {};
    if (error || (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(folder.c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        ulna::Throw<RuntimeException>("cannot debug to files: {} is not a folder of this user's", folder.string());
    return folder;
}

/// A layer's name may be any text, so we escape it as a URL does. One that is too long ends in its hash.
std::string ToFileName(const std::string& stem)
{
    constexpr std::size_t longest = 200;
    std::string name;
    for (const unsigned char letter : stem)
    {
        const bool isPlain = letter < 128 && (std::isalnum(letter) != 0 || letter == '_' || letter == '-');
        name += isPlain ? std::string(1, static_cast<char>(letter)) : Format("%{:02X}", unsigned{letter});
    }
    if (name.size() > longest)
        name = Format("{}~{:x}", name.substr(0, longest), std::hash<std::string>()(stem));
    return name + ".numpy";
}

} // namespace

void PrintTensor(const std::string& layerName, SlotId slot, const ConstTensor& tensor,
                 const std::optional<std::string>& stem)
{
    const std::vector<double> elements = ReadElements(tensor);
    const auto [low, high] = elements.empty() ? std::ranges::minmax_result<double>{} : std::ranges::minmax(elements);
    const std::string line =
        Format("{{ \"layerGuid\": {}, \"layerName\": {}, \"outputSlot\": {}, \"shape\": [{}], \"min\": {:g}, "
               "\"max\": {:g}, \"data\": {} }}\n",
               slot.layer, Quote(layerName), slot.slot, ulna::Join(tensor.GetShape()), low, high,
               Nest(elements, tensor.GetShape()));
    if (!stem)
        std::cout << line;
    else if (const std::filesystem::path path = MakeDebugFolder() / ToFileName(*stem);
             !(std::ofstream(path) << line << std::flush))
        ulna::Throw<RuntimeException>("cannot write {}", path.string());
}

Debugger::Debugger(const ResolvedNetwork& network, bool showsEveryTensor, bool writesFiles)
    : m_Network(network), m_ShowsEveryTensor(showsEveryTensor), m_WritesFiles(writesFiles)
{}

void Debugger::BeginRun(const std::vector<ConstTensor>& inputs)
{
    m_Shown.clear();
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        const ulna::TensorSpec& spec = m_Network.model.GetInputs()[k];
        const ConstTensor& input = inputs[k];
        if (input.GetMemoryArea() && input.GetMemorySource() == MemorySource::Malloc && !input.GetLayout())
            Show({spec.name, spec.name, 0, 0, ConstTensor(spec.info, input.GetMemoryArea())});
    }
}

void Debugger::Show(const ulna::DebugEvent& event)
{
    if (!m_ShowsEveryTensor && std::ranges::count(m_Network.watched, event.tensorName) == 0)
        return;
    // A program cannot see the layers of a parsed network, so there we report the workload's guid instead.
    SlotId slot = {event.guid, event.slot};
    if (!m_Network.slots.empty())
    {
        const auto found = m_Network.slots.find(event.tensorName);
        if (found == m_Network.slots.end() || !m_Shown.insert(event.tensorName).second)
            return;
        slot = found->second;
    }
    // We pass a copy, because the callback may write to it, and because an input's memory may be misaligned.
    ScopedTensorHandle copy(event.tensor);
    if (m_Callback)
        m_Callback(slot.layer, slot.slot, &copy);
    else
        PrintTensor(event.layerName, slot, ConstTensor(copy.GetTensorInfo(), copy.Map()),
                    m_WritesFiles ? std::optional(event.tensorName) : std::nullopt);
}

} // namespace armnn
