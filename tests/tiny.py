"""Deep settings small enough for a test, with no download."""

import json

TINY = {
    "model": {
        "backbone": "test_resnet",
        "pretrained": False,
        "max_side": 160,
        "pyramid_channels": 16,
        "head_width": 32,
        "training_rois": 16,
        "proposals": 20,
    },
    "training": {"steps": 4, "batch_size": 2, "min_crop": 64, "max_crop": 96},
    "translation": {"steps": 2, "crop": 32, "channels": 4, "residual_blocks": 1},
    "labeller": {"steps": 0, "backbone": "test_vit", "tokens_per_32_pixels": 2},
    "curriculum": {"warmup_steps": 1, "steps": 3, "confident": 0.05, "uncertain": 0.02},
}


def tiny(**sections):
    """TINY with some settings changed."""
    return {name: values | sections.get(name, {}) for name, values in TINY.items()}


def write_toml(path, config):
    pairs = ((f"{name}.{key}", v) for name, values in config.items() for key, v in values.items())
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in pairs))
    return path
