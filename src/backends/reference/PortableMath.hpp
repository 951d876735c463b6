// Math functions built only from IEEE 754's basic operations. They give the same bits with every C library, and
// therefore so does a quantized model. Their relative error is below 1e-13.
#pragma once

namespace ulna::reference::portable
{

double Exp(double x);
/// exp(x) - 1
double ExpM1(double x);
double Log(double x);
/// log(1 + x), for a finite x above -1.
double Log1P(double x);
double Tanh(double x);
double Sigmoid(double x);
double Erf(double x);
/// 1 - erf(x)
double Erfc(double x);

} // namespace ulna::reference::portable
