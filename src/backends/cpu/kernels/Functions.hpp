// The elementwise functions that have float kernels. The tables of kernels, each level's copy of them, and the
// workload's choice are all made from these two lists, so a new function is one row here and its vector form in
// f32/Elementwise.hpp or f32/RareFunctions.hpp.
//
// A row has the descriptor's function, the member in the table, the name that `ulna inspect` shows, the cycles for one
// vector of data in L1, and the kernel. `ulna profile` on one such layer measures the cycles.
#pragma once

// clang-format off
#define ULNA_UNARY_KERNELS(X) \
    X(Clamp,             clamp,             "clamp",              2,  Unary<ClampTo>) \
    X(LeakyRelu,         leakyRelu,         "leaky relu",         2,  Unary<Leaky>) \
    X(HardSwish,         hardSwish,         "hard swish",         2,  Unary<DividedHardSwish>) \
    X(Sigmoid,           sigmoid,           "sigmoid",            10, Unary<FullSigmoid>) \
    X(Tanh,              tanh,              "tanh",               10, Unary<Tanh>) \
    X(Abs,               abs,               "abs",                2,  Unary<Magnitude>) \
    X(Neg,               neg,               "neg",                2,  Unary<Negative>) \
    X(Exp,               exp,               "exp",                8,  Unary<Exp>) \
    X(Sqrt,              sqrt,              "sqrt",               6,  Unary<SquareRoot>) \
    X(Rsqrt,             rsqrt,             "rsqrt",              10, Unary<InverseRoot>) \
    X(Gelu,              gelu,              "gelu",               16, Unary<Gelu>) \
    X(GeluTanh,          geluTanh,          "gelu by tanh",       12, Unary<GeluTanh>) \
    X(Elu,               elu,               "elu",                9,  Unary<Elu>) \
    X(Softplus,          softplus,          "softplus",           15, Unary<Softplus>) \
    X(Erf,               erf,               "erf",                20, Unary<Erf>) \
    X(Floor,             floor,             "floor",              2,  Unary<Floor>) \
    X(Ceil,              ceil,              "ceil",               2,  Unary<Ceiling>) \
    X(Round,             round,             "round",              2,  Unary<RoundToEven>) \
    X(Sign,              sign,              "sign",               2,  Unary<Sign>) \
    X(Silu,              silu,              "silu",               10, Unary<Silu>) \
    X(HardSigmoid,       hardSigmoid,       "hard sigmoid",       2,  Unary<HardSigmoid>) \
    X(Sin,               sin,               "sin",                14, Unary<Wave<false>>) \
    X(Cos,               cos,               "cos",                14, Unary<Wave<true>>) \
    X(Log,               log,               "log",                10, Unary<Log>) \
    X(Tan,               tan,               "tan",                500, Unary<Tan>) \
    X(Asin,              asin,              "asin",               30, Unary<Asin>) \
    X(Acos,              acos,              "acos",               30, Unary<Acos>) \
    X(Atan,              atan,              "atan",               20, Unary<Atan>) \
    X(Sinh,              sinh,              "sinh",               500, Unary<Sinh>) \
    X(Cosh,              cosh,              "cosh",               500, Unary<Cosh>) \
    X(Asinh,             asinh,             "asinh",              500, Unary<Asinh>) \
    X(Acosh,             acosh,             "acosh",              500, Unary<Acosh>) \
    X(Atanh,             atanh,             "atanh",              500, Unary<Atanh>) \
    X(ExpM1,             expM1,             "expm1",              500, Unary<ExpM1>) \
    X(Log1P,             log1P,             "log1p",              500, Unary<Log1P>)

#define ULNA_BINARY_KERNELS(X) \
    X(Add,               add,               "add",                2,  Binary<Total>) \
    X(Sub,               sub,               "sub",                2,  Binary<Difference>) \
    X(Mul,               mul,               "mul",                2,  Binary<Product>) \
    X(Div,               div,               "div",                4,  Binary<Quotient>) \
    X(Max,               max,               "max",                2,  Binary<Larger>) \
    X(Min,               min,               "min",                2,  Binary<Smaller>) \
    X(SquaredDifference, squaredDifference, "squared difference", 2,  Binary<SquaredDifference>) \
    X(Prelu,             prelu,             "prelu",              2,  Binary<Prelu>) \
    X(Pow,               pow,               "pow",                10, Power) \
    X(Atan2,             atan2,             "atan2",              30, Binary<Atan2>) \
    X(FloorDiv,          floorDiv,          "floor div",          10, Binary<FloorOfQuotient>) \
    X(FloorMod,          floorMod,          "floor mod",          90, Binary<FloorMod>) \
    X(TruncatedMod,      truncatedMod,      "truncated mod",      90, Binary<TruncatedMod>)
// clang-format on
