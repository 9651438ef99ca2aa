"""Every setting of the deep engine. The defaults are the `cpu` preset."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from acclimate.errors import AcclimateError
from acclimate.files import PathLike

Share = Annotated[float, Field(ge=0, le=1)]
Scale = Annotated[float, Field(ge=0, le=8)]
DetectionLimit = Annotated[int, Field(ge=0, le=10_000)]
Overrides = Mapping[str, Any] | PathLike | None


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelConfig(_Section):
    """The network, and how frames reach it. `fitting.py` sets some of these from the data."""

    detector: Literal["faster-rcnn", "retinanet", "custom"] = "faster-rcnn"
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    max_side: Annotated[int, Field(ge=32)] = 640
    pyramid_channels: PositiveInt = 64
    head_width: PositiveInt = 256
    anchor_scale: PositiveFloat = 4
    training_rois: PositiveInt = 64
    proposals: PositiveInt = 100
    scale: Scale = 0
    tile_size: Literal[0] | Annotated[int, Field(ge=32)] = 0
    frame_side: NonNegativeInt = 0
    frame_scales: tuple[tuple[PositiveInt, Annotated[Scale, Field(gt=0)]], ...] = ()
    base_detections: Annotated[DetectionLimit, Field(gt=0)] = 100
    max_detections: DetectionLimit = 0
    pixel_range: tuple[float, float] | None = None

    @field_validator("pixel_range")
    @classmethod
    def _check_pixel_range(cls, value: tuple[float, float] | None) -> tuple[float, float] | None:
        if value is not None and value[0] >= value[1]:
            raise ValueError(
                f"the low value {value[0]:g} must be below the high value {value[1]:g}"
            )
        return value


class TrainingConfig(_Section):
    """Supervised training, and the batches of every stage."""

    steps: PositiveInt = 1200
    batch_size: PositiveInt = 8
    accumulate: PositiveInt = 1
    batch_pixels: NonNegativeInt = 330_000
    learning_rate: PositiveFloat = 6e-4
    backbone_rate_share: Share = 0.25
    min_crop: Annotated[int, Field(ge=64)] = 192
    max_crop: Annotated[int, Field(ge=64)] = 320
    zoom: Annotated[float, Field(ge=1)] = 1.6
    crowding: Share = 0.5
    recolour: bool = True
    whole_images: bool = False
    average_over: Share = 0.06
    checkpoint_every: PositiveInt = 200
    loader_workers: NonNegativeInt = 0


class TranslationConfig(_Section):
    """The Cycle-GAN. With 0 steps, adaptation goes without one. `epochs` above 0 sets the steps."""

    steps: NonNegativeInt = 1000
    epochs: NonNegativeInt = 0
    crop: Annotated[int, Field(ge=32, multiple_of=4)] = 128
    channels: PositiveInt = 16
    residual_blocks: PositiveInt = 4
    light: bool = True
    learning_rate: PositiveFloat = 2e-4
    cycle_weight: PositiveFloat = 10
    identity_weight: Annotated[float, Field(ge=0)] = 5


class LabellerConfig(_Section):
    """A second detector, on a frozen vision transformer. With 0 steps, there is none."""

    steps: NonNegativeInt = 600
    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    tokens_per_32_pixels: Annotated[int, Field(ge=1, le=8)] = 3
    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-3


class CurriculumConfig(_Section):
    """The warm-up on source and translated images, then self-paced learning on the target."""

    warmup_steps: NonNegativeInt = 100
    steps: NonNegativeInt = 1100
    batches: Annotated[int, Field(ge=1, le=10)] = 3
    stage_steps: PositiveInt = 200
    relabel_every: PositiveInt = 750
    learning_rate: PositiveFloat = 1e-3
    backbone_rate_share: Share = 1
    self_paced_rate: Annotated[float, Field(ge=0)] = 0
    proposals: NonNegativeInt = 80
    difficulty: str = "boxes"
    difficulty_scores: str = ""
    confident: Share = 0.6
    uncertain: Share = 0.45
    source_share: Annotated[float, Field(ge=0, lt=1)] = 0.25

    @property
    def least_score(self) -> float:
        """Below it, a detection is neither a label nor an ignored region."""
        return min(self.uncertain, self.confident)


class Config(_Section):
    """A run's settings."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()
    translation: TranslationConfig = TranslationConfig()
    labeller: LabellerConfig = LabellerConfig()
    curriculum: CurriculumConfig = CurriculumConfig()


PRESETS: dict[str, dict[str, Any]] = {
    "cpu": {},
    "gpu": {
        "model": {
            "backbone": "resnet50.tv_in1k",
            "max_side": 1333,
            "pyramid_channels": 256,
            "head_width": 1024,
            "training_rois": 256,
            "proposals": 500,
        },
        "training": {
            "steps": 12_000,
            "batch_pixels": 0,
            "learning_rate": 2e-4,
            "min_crop": 448,
            "max_crop": 800,
            "checkpoint_every": 1000,
            "loader_workers": 4,
        },
        "translation": {"steps": 20_000, "crop": 256, "channels": 64, "residual_blocks": 9},
        "labeller": {"steps": 4000, "batch_size": 8},
        "curriculum": {
            "warmup_steps": 3000,
            "steps": 6000,
            "stage_steps": 1000,
            "relabel_every": 1000,
            "learning_rate": 1e-4,
            "backbone_rate_share": 0.25,
            "proposals": 320,
        },
    },
}
# Section 4.2 of Soviany et al., with none of our additions. What it leaves open is as in `gpu`.
PRESETS["paper"] = {
    "model": PRESETS["gpu"]["model"] | {"training_rois": 512, "proposals": 1000},
    "training": PRESETS["gpu"]["training"]
    | {
        "steps": 50_000,
        "batch_size": 2,
        "whole_images": True,
        "zoom": 1,
        "crowding": 0,
        "recolour": False,
        "average_over": 0,
        "checkpoint_every": 2000,
    },
    "translation": PRESETS["gpu"]["translation"] | {"epochs": 200, "light": False},
    "labeller": {"steps": 0},
    "curriculum": {
        "warmup_steps": 50_000,
        "steps": 500,
        "batches": 3,
        "stage_steps": 50,
        "relabel_every": 100,
        "learning_rate": 2e-4,
        "backbone_rate_share": 0.25,
        "self_paced_rate": 2e-5,
        "proposals": 0,
        "confident": 0.8,
        "uncertain": 1,
        "source_share": 0,
    },
}


def resolve_config(preset: str | None = None, *overrides: Overrides) -> Config:
    """Lay mappings or TOML files over a preset. With no preset, the hardware picks one."""
    preset = preset or ("gpu" if torch.cuda.is_available() else "cpu")
    if preset not in PRESETS:
        raise AcclimateError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    config = Config.model_validate(PRESETS[preset])
    for override in overrides:
        if isinstance(override, Mapping):
            config = apply_overrides(config, override, "config")
        elif override is not None:
            config = apply_overrides(config, _read_toml(override), str(override))
    return config


def _read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise AcclimateError(f"{path}: not valid TOML: {error}") from error


def apply_overrides(config: Config, changes: Mapping[str, Any], origin: str) -> Config:
    """Return `config` with `changes`. An invalid one is an error that starts with `origin`."""
    settings = config.model_dump()
    for key, value in changes.items():
        is_section = isinstance(value, Mapping) and isinstance(settings.get(key), dict)
        settings[key] = {**settings[key], **value} if is_section else value
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = _suggestion(key) if first["type"] == "extra_forbidden" else first["msg"]
        if first["type"] not in ("extra_forbidden", "value_error"):
            cause += f", not {first['input']!r:.60}"
        raise AcclimateError(f"{origin}: {key}: {cause}") from error


def _suggestion(key: str) -> str:
    settings = Config().model_dump()
    known = [*settings, *(f"{k}.{name}" for k, v in settings.items() if k != "seed" for name in v)]
    leaf = key.lower().rpartition(".")[2]
    misplaced = [name for name in known if name.rpartition(".")[2] == leaf]
    close = misplaced or get_close_matches(key.lower(), known, 1)
    return f"no such setting; did you mean {' or '.join(close)}?" if close else "no such setting"
