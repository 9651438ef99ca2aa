"""Drawn street scenes in two domains, and the demo that adapts both engines between them."""

from acclimate.demo.comparison import DemoSize, Result, run_demo
from acclimate.demo.scenes import draw_scene, write_scenes

__all__ = ["DemoSize", "Result", "draw_scene", "run_demo", "write_scenes"]
