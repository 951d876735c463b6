// Arm Compute Library's names for Ulna's layout types.
#pragma once

#include "ulna/compute/Types.hpp"

namespace arm_compute
{
using ulna::compute::BorderSize;
using ulna::compute::Coordinates;
using ulna::compute::data_size_from_type;
using ulna::compute::data_type_from_format;
using ulna::compute::DataLayout;
using ulna::compute::DataLayoutDimension;
using ulna::compute::DataType;
using ulna::compute::Dimensions;
using ulna::compute::Format;
using ulna::compute::get_data_layout_dimension_index;
using ulna::compute::MAX_DIMS;
using ulna::compute::num_channels_from_format;
using ulna::compute::PaddingSize;
using ulna::compute::QuantizationInfo;
using ulna::compute::Strides;
using ulna::compute::string_from_data_layout;
using ulna::compute::string_from_data_type;
using ulna::compute::string_from_format;
using ulna::compute::TensorShape;
using ulna::compute::UniformQuantizationInfo;
using ulna::compute::ValidRegion;
} // namespace arm_compute
