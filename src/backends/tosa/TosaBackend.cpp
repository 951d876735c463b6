// The plug-in: each subgraph that it is given becomes one PreCompiled layer, which the reference model runs.
#include "ReferenceModel.hpp"
#include "Serialize.hpp"
#include "System.hpp"

#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/Plugin.hpp>

#include <algorithm>
#include <numeric>

namespace ulna::tosa
{
namespace
{

constexpr const char* Id = "TosaRef";

using Options = std::map<std::string, std::string>;

struct Settings
{
    explicit Settings(const Options& options)
    {
        for (const auto& [name, value] : options)
        {
            if (name != "executable" && name != "save")
                throw InvalidArgumentException("TosaRef has no option '" + name + "'; it has executable and save");
            if (value.empty())
                throw InvalidArgumentException("the option TosaRef." + name + " needs a path");
            (name == "save" ? saveFolder : executable) = value;
        }
        if (executable.empty())
            executable = FindOnPath("tosa_reference_model");
    }

    std::string executable; ///< Empty if there is none.
    std::string saveFolder; ///< Empty if files are not saved.
};

class TosaRefTensorHandleFactory final : public HostTensorHandleFactory
{
public:
    explicit TosaRefTensorHandleFactory(std::weak_ptr<HostMemoryManager> manager)
        : HostTensorHandleFactory(GetIdStatic(), std::move(manager))
    {}

    static const FactoryId& GetIdStatic()
    {
        static const FactoryId id = "Ulna/TosaRef/TensorHandleFactory";
        return id;
    }
};

/// Its tensors are dense, since the workload factory takes no strides.
class TosaWorkload final : public ReplaceableWorkload<QueueDescriptor>
{
public:
    TosaWorkload(const QueueDescriptor& queue, const WorkloadInfo& info, const Layer& layer,
                 std::shared_ptr<const Program> program, ReferenceModel model, std::string fileName)
        : ReplaceableWorkload(queue, info), m_Program(std::move(program)), m_Model(std::move(model)),
          m_FileName(std::move(fileName)), m_InputSlots(FindSlots(m_Program->GetInputs(), layer.GetInputs())),
          m_OutputSlots(FindSlots(m_Program->GetOutputs(), layer.GetOutputs()))
    {}

    std::string GetKernelName() const override { return m_FileName; }
    /// TOSA rescales in fixed point, and rounds ties up.
    Precision GetPrecision() const override { return {.steps = 1}; }
    bool ReadsInputHandle(unsigned slot) const override { return std::ranges::count(m_InputSlots, slot) > 0; }

    void PostAllocationConfigure() override
    {
        if (m_File.empty())
            m_File = Serialize(*m_Program);
    }

    void Execute() const override
    {
        if (m_File.empty())
            throw RuntimeException("workload '" + m_Name + "' needs PostAllocationConfigure() before it runs");
        const std::deque<Node>& nodes = m_Program->GetGraph().GetNodes();
        std::vector<OwnedTensor> inputs;
        for (std::size_t k = 0; k < m_InputSlots.size(); ++k)
            m_Data.m_Inputs[m_InputSlots[k]]->CopyOutTo(
                inputs.emplace_back(nodes[m_Program->GetInputs()[k].node].info).GetMemoryArea());
        std::vector<OwnedTensor> outputs;
        for (const Program::IoBinding& output : m_Program->GetOutputs())
            outputs.emplace_back(nodes[output.node].info);
        m_Model.Run(m_File, inputs, outputs);
        for (std::size_t k = 0; k < outputs.size(); ++k)
            m_Data.m_Outputs[m_OutputSlots[k]]->CopyInFrom(outputs[k].GetMemoryArea());
    }

private:
    static std::vector<unsigned> FindSlots(const std::vector<Program::IoBinding>& bindings,
                                           const std::vector<Port>& ports)
    {
        std::vector<unsigned> slots;
        for (const Program::IoBinding& binding : bindings)
            slots.push_back(
                static_cast<unsigned>(std::ranges::find(ports, binding.value, &Port::value) - ports.begin()));
        return slots;
    }

    std::shared_ptr<const Program> m_Program;
    ReferenceModel m_Model;
    std::string m_FileName;
    std::vector<unsigned> m_InputSlots; ///< For each of the program's inputs.
    std::vector<unsigned> m_OutputSlots;
    std::string m_File;
};

/// A layer is a single primitive, and not PreCompiled, during placement and when the engine keeps its intermediates.
std::shared_ptr<const Program> FindProgram(const Layer& layer)
{
    if (const auto* compiled = layer.As<PreCompiledDescriptor>())
        return std::static_pointer_cast<const Program>(compiled->object);
    std::vector<ValueId> outputs;
    for (const Port& port : layer.GetOutputs())
        outputs.push_back(port.value);
    return std::make_shared<Program>(Span<Layer>(&layer, 1), outputs);
}

class TosaWorkloadFactory final : public IWorkloadFactory
{
public:
    explicit TosaWorkloadFactory(const WorkloadContext& context)
        : m_Settings(context.options), m_Threads(context.threads->GetNumThreads())
    {}

    const BackendId& GetBackendId() const override { return m_Id; }

protected:
    Selection Select(const Layer& layer) const override
    {
        try
        {
            const auto make = [this, &layer, program = FindProgram(layer)](const QueueDescriptor& queue,
                                                                           const WorkloadInfo& info) {
                // Names from the model have no place in a path.
                const std::string fileName = "subgraph_" + std::to_string(m_Made++) + ".tosa";
                if (!m_Settings.saveFolder.empty())
                    PublishFile(m_Settings.saveFolder, fileName, Serialize(*program));
                return std::make_unique<TosaWorkload>(queue, info, layer, program,
                                                      ReferenceModel{m_Settings.executable, m_Threads}, fileName);
            };
            return {make, {}};
        }
        catch (const UnimplementedException& refusal)
        {
            return Selection::Refuse(refusal.what());
        }
    }

private:
    BackendId m_Id = Id;
    Settings m_Settings;
    unsigned m_Threads;
    mutable unsigned m_Made = 0;
};

class TosaBackend final : public IBackend
{
public:
    const BackendId& GetId() const override { return m_Id; }
    std::string GetDescription() const override { return "subgraphs as TOSA 1.0, run by its reference model"; }

    std::string GetUnavailableReason(const Options& options) const override
    {
        const std::string executable = Settings(options).executable;
        if (executable.empty())
            return "tosa_reference_model is not on PATH: run 'pipx install tosa-tools', or set TosaRef.executable";
        return IsProgram(executable) ? "" : "TosaRef.executable is " + executable + ", which is not a program";
    }

    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override
    {
        return std::make_shared<HostMemoryManager>();
    }

    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
        factories.push_back(
            std::make_unique<TosaRefTensorHandleFactory>(std::dynamic_pointer_cast<HostMemoryManager>(memory)));
        return factories;
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return std::make_unique<TosaWorkloadFactory>(context);
    }

    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph,
                                               const WorkloadContext& /*context*/) const override
    {
        std::vector<std::size_t> all(subgraph.layers.size());
        std::iota(all.begin(), all.end(), 0);
        return {{all, std::make_shared<Program>(subgraph.layers, subgraph.outputs)}};
    }

private:
    BackendId m_Id = Id;
};

} // namespace
} // namespace ulna::tosa

const char* GetBackendId() { return ulna::tosa::Id; }

void GetVersion(std::uint32_t* major, std::uint32_t* minor)
{
    *major = ulna::BackendApiMajor;
    *minor = ulna::BackendApiMinor;
}

void* BackendFactory() { return static_cast<ulna::IBackend*>(new ulna::tosa::TosaBackend); }
