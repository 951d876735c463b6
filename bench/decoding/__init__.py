"""A language model's tokens a second on Ulna, ONNX Runtime and llama.cpp."""
