"""Public models from Hugging Face, as ONNX files in the folder that the variable ULNA_HUB_MODELS names."""

import os
import shutil
from pathlib import Path

FOLDER = Path(os.environ.get("ULNA_HUB_MODELS", Path(__file__).resolve().parents[2] / "build" / "hub"))


def fetch_minilm() -> Path:
    path = FOLDER / "minilm.onnx"
    if not path.exists():
        from huggingface_hub import hf_hub_download

        FOLDER.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def export_smollm(name: str) -> Path:
    """The folder of one of the benchmark's exports."""
    from export_models import export
    from served.catalog import exported

    path = FOLDER / exported(name)
    if not path.with_name("tokenizer.json").exists():  # It is written after the model.
        export(FOLDER, name)
    return path.parent


def load_classifier(name: str):
    if name == "resnet18":
        import timm

        return timm.create_model("resnet18.a1_in1k", pretrained=True)
    from transformers import ViTForImageClassification

    return ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")


def export_classifier(name: str, exporter: str) -> Path:
    """Its batch size is open. The dynamo exporter keeps the weights in a file of their own."""
    path = FOLDER / f"{name}_{exporter}.onnx"
    if not path.exists():
        import torch

        FOLDER.mkdir(parents=True, exist_ok=True)
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": ({0: "batch"},)}
        else:
            options = {"dynamo": False, "dynamic_axes": {"image": {0: "batch"}}}
        example = (torch.zeros(2, 3, 224, 224),)
        torch.onnx.export(load_classifier(name).eval(), example, path, input_names=["image"], **options)
    return path
