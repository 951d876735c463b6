"""Writes CACHE/exported/NAME/model.onnx, for the benchmarks' models that cannot be downloaded ready-made.

The weights come from Hugging Face. The exporters need different versions of transformers, so use two environments:

    pip install torch 'optimum[onnx]' onnxruntime onnxscript       for all but the next two
    pip install torch transformers onnxruntime-genai onnx-ir       for smollm2-genai and smollm2-genai-q4

    NAME                     what it is
    smollm2                  SmolLM2-135M-Instruct as optimum exports it: float32, with attention decomposed
    smollm2-int8             that, with int8 weights and dynamically quantized activations
    smollm2-q4               that, with 4-bit weights in blocks of 32 (MatMulNBits) and a float32 embedding table
    smollm2-q4-level4        the same, with accuracy_level 4, which allows 8-bit activations
    smollm2-genai            as onnxruntime-genai's builder exports it: float32, with GroupQueryAttention
    smollm2-genai-q4         that, with 4-bit weights, and one 4-bit table as embedding and output layer
    minilm-q4                all-MiniLM-L6-v2 with 4-bit weights
    minilm-optimized-int8    all-MiniLM-L6-v2 after ONNX Runtime's transformer optimiser and its int8 quantizer
    dinov2, wav2vec2         dinov2-small and wav2vec2-base-960h, from PyTorch's two exporters

The second to fourth are made from smollm2, so export that first. All ten take 3 GB with their downloads.
CACHE is the benchmarks' --cache, which is build/bench/models by default:

    python bench/export_models.py build/bench/models smollm2 smollm2-int8
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from served.catalog import MINILM_FLOAT, exported
from served.files import fetch
from served.text import SMOLLM


def download(cache: Path, repository: str) -> str:
    from huggingface_hub import snapshot_download

    patterns = ["*.json", "*.txt", "model.safetensors"]
    folder = cache / repository
    snapshot_download(repository, local_dir=folder, allow_patterns=patterns, ignore_patterns=["*/*"])
    return str(folder)


def to_four_bits(source: str, cache: Path, path: Path, accuracy_level: int | None = None) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = onnx.load(fetch(cache, source))
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=accuracy_level)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def to_eight_bits(source: Path, path: Path, **options: bool) -> None:
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic

    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(source, path, weight_type=QuantType.QInt8, extra_options=extra, **options)


def from_torch(model: Any, example: Any, path: Path, **options: Any) -> None:
    import torch

    class FirstOutput(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: Any) -> Any:
            return self.model(x).to_tuple()[0]

    with torch.no_grad():
        torch.onnx.export(FirstOutput().eval(), (example,), path, **options)


def smollm(cache: Path, path: Path) -> None:
    from optimum.exporters.onnx import main_export

    task = "text-generation-with-past"
    main_export(download(cache, SMOLLM), path.parent, task=task, do_validation=False, dtype="fp32")


def smollm_int8(cache: Path, path: Path) -> None:
    to_eight_bits(fetch(cache, exported("smollm2")), path, per_channel=True, reduce_range=True)


def smollm_genai(precision: str, cache: Path, path: Path) -> None:
    folders = ["-i", download(cache, SMOLLM), "-o", str(path.parent), "-c", str(cache / "genai")]
    options = ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false"]
    subprocess.run([sys.executable, "-m", "onnxruntime_genai.models.builder", *folders, *options], check=True)


def minilm_optimized_int8(cache: Path, path: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimized = path.with_name("float.onnx")
    model = optimize_model(str(fetch(cache, MINILM_FLOAT)), "bert", num_heads=12, hidden_size=384)
    model.save_model_to_file(str(optimized))
    to_eight_bits(optimized, path)


def dinov2(cache: Path, path: Path) -> None:
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(download(cache, "facebook/dinov2-small"))
    example = torch.rand(1, 3, 224, 224)
    from_torch(model, example, path, input_names=["input"], dynamo=True, opset_version=18, external_data=False)


def wav2vec2(cache: Path, path: Path) -> None:
    import torch
    from transformers import Wav2Vec2ForCTC

    model = Wav2Vec2ForCTC.from_pretrained(download(cache, "facebook/wav2vec2-base-960h"))
    axes = {"input_values": {0: "b", 1: "t"}}
    example = torch.randn(1, 16000)
    from_torch(model, example, path, input_names=list(axes), dynamic_axes=axes, dynamo=False, opset_version=17)


# Each takes the cache folder, and the file to write.
EXPORTERS: dict[str, Callable[[Path, Path], None]] = {
    "smollm2": smollm,
    "smollm2-int8": smollm_int8,
    "smollm2-q4": partial(to_four_bits, exported("smollm2")),
    "smollm2-q4-level4": partial(to_four_bits, exported("smollm2"), accuracy_level=4),
    "smollm2-genai": partial(smollm_genai, "fp32"),
    "smollm2-genai-q4": partial(smollm_genai, "int4"),
    "minilm-q4": partial(to_four_bits, MINILM_FLOAT),
    "minilm-optimized-int8": minilm_optimized_int8,
    "dinov2": dinov2,
    "wav2vec2": wav2vec2,
}


def export(cache: Path, name: str) -> None:
    path = cache / exported(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    EXPORTERS[name](cache, path)
    if name.startswith("smollm2"):  # The chat example needs these, and the quantizers write only the model.
        for file in ("config.json", "tokenizer.json"):
            shutil.copy(fetch(cache, f"{SMOLLM}/{file}"), path.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, metavar="CACHE")
    parser.add_argument("names", nargs="+", choices=EXPORTERS, metavar="NAME")
    args = parser.parse_args()
    for name in args.names:
        export(args.cache, name)


if __name__ == "__main__":
    main()
