"""Writes CACHE/exported/NAME/model.onnx, for the served workloads whose models cannot be downloaded ready-made.

    smollm2                                        torch, and optimum[onnx], which wants transformers 4.57
    smollm2-genai, smollm2-genai-q4                torch, onnxruntime-genai, onnx-ir, transformers 5
    smollm2-int8, smollm2-q4, smollm2-q4-level4    smollm2 first; onnxruntime and onnx-ir
    minilm-q4, minilm-optimized-int8               the same, and torch and transformers for the second
    dinov2, wav2vec2                               torch, onnxscript, transformers

The first two rows need separate environments. Each model takes a minute or more.
"""

import argparse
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path, metavar="CACHE")
    parser.add_argument("names", nargs="+", choices=EXPORTERS, metavar="NAME")
    args = parser.parse_args()
    for name in args.names:
        path = args.cache / exported(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        EXPORTERS[name](args.cache, path)


if __name__ == "__main__":
    main()
