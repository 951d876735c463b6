"""Exports a decoder of two blocks, with seeded random weights, through litert-torch's generative API.

python export_decoder.py FOLDER [NAME...]

Each file has the signatures `prefill_8` and `decode`. It imports neither Ulna nor pytest.
"""

import sys
import tempfile
from pathlib import Path

VOCABULARY, PROMPT, CAPACITY = 256, 8, 40
# The quantization of each file. `capped` has a logit cap, norms with a second gain, and its mask as an input.
# `transposed` has the cache layout that litert-torch's conversion scripts choose by default.
FILES = {
    "float": "none",
    "int8": "dynamic_int8",
    "int4": "dynamic_int4_block32",
    "capped": "none",
    "transposed": "none",
}


def export(name: str, folder: Path) -> None:
    import torch
    from litert_torch.generative.layers import kv_cache, model_config
    from litert_torch.generative.utilities import converter, export_config, model_builder

    norm = model_config.NormalizationConfig(
        type=model_config.NormalizationType.RMS_NORM, enable_hlfb=True, with_scale=name == "capped", scale_shift=1.0
    )
    attention = model_config.AttentionConfig(
        num_heads=4,
        head_dim=32,
        num_query_groups=2,
        rotary_base=10000,
        rotary_percentage=1.0,
        logit_softcap=2.0 if name == "capped" else None,
    )
    feed_forward = model_config.FeedForwardConfig(
        type=model_config.FeedForwardType.GATED,
        activation=model_config.ActivationConfig(model_config.ActivationType.SILU),
        intermediate_size=256,
    )
    block = model_config.TransformerBlockConfig(
        attn_config=attention, ff_config=feed_forward, pre_attention_norm_config=norm, post_attention_norm_config=norm
    )
    config = model_config.ModelConfig(
        vocab_size=VOCABULARY,
        num_layers=2,
        max_seq_len=CAPACITY,
        embedding_dim=128,
        block_configs=block,
        final_norm_config=norm,
        enable_hlfb=True,
    )
    options = export_config.ExportConfig(mask_as_input=name in ("capped", "transposed"))
    if name == "transposed":
        options.kvcache_layout = kv_cache.KV_LAYOUT_TRANSPOSED

    torch.manual_seed(0)
    model = model_builder.DecoderOnlyModel(config, 0 if options.mask_as_input else CAPACITY).eval()
    for weights in model.parameters():
        if weights.ndim == 1:
            weights.data.uniform_(0.5, 1.5)
        else:
            weights.data.normal_(0, weights.shape[1] ** -0.5)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = converter.convert_to_tflite(
            model, scratch, name, PROMPT, CAPACITY, quantize=FILES[name], export_config=options
        )
        Path(made).rename(folder / f"{name}.tflite")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for wanted in sys.argv[2:] or FILES:
        export(wanted, Path(sys.argv[1]))
