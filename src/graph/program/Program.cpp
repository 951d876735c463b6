#include "graph/program/Program.hpp"

namespace ulna
{

Program MakeSimpleProgram(std::vector<TensorSpec> inputs, std::vector<TensorSpec> outputs, internal::LowerModel lower)
{
    Routine routine;
    const auto addLocals = [&](const std::vector<TensorSpec>& specs, std::vector<LocalId>& ids) {
        for (const TensorSpec& spec : specs)
        {
            ids.push_back(static_cast<LocalId>(routine.locals.size()));
            routine.locals.push_back({spec.name, spec.info});
        }
    };
    addLocals(inputs, routine.inputs);
    addLocals(outputs, routine.outputs);
    auto compute = [lower = std::move(lower)](GraphBuilder& builder, const OptionalValues& given) {
        std::vector<ValueId> values;
        for (const std::optional<ValueId>& value : given)
        {
            if (value)
                values.push_back(*value);
        }
        return action::Compute::Results{lower(builder, values)};
    };
    routine.instructions.push_back({action::Compute{std::move(compute)}, routine.inputs, routine.outputs, nullptr});
    return {{std::move(routine)}, {}, {{"", 0, std::move(inputs), std::move(outputs)}}};
}

} // namespace ulna
