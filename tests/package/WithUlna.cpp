// Prints the demo model's scores for a grey picture: with_ulna MODEL
#include <ulna/Ulna.hpp>

#include <cstdio>
#include <vector>

int main(int, char** arguments)
{
    ulna::Engine engine(ulna::Model::Load(arguments[1]));
    const std::vector<float> pixels(28 * 28, 0.5F);
    std::vector<float> scores(10);
    engine.Run({ulna::ConstTensor({{1, 28, 28, 1}, ulna::DataType::Float32}, pixels)},
               {ulna::Tensor({{1, 10}, ulna::DataType::Float32}, scores.data())});
    for (const float score : scores)
        std::printf("%.9g\n", score);
}
