// Everything that a program needs to run a model.
#pragma once

#include <ulna/Backends.hpp>
#include <ulna/Engine.hpp>
#include <ulna/Exceptions.hpp>
#include <ulna/Frame.hpp>
#include <ulna/Model.hpp>
#include <ulna/Tensor.hpp>
