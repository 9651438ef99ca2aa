"""People, cars and street furniture, each drawn in coordinates relative to its own box."""

from collections.abc import Sequence

from numpy.random import Generator
from PIL import ImageDraw

Box = tuple[float, float, float, float]
Colour = tuple[int, ...]


def colour(rng: Generator, low: int = 20, high: int = 235) -> Colour:
    return tuple(rng.integers(low, high, 3).tolist())


def shade(base: Colour, factor: float) -> Colour:
    return tuple(min(255, round(channel * factor)) for channel in base)


class Sketch:
    """Draws with x and y running from 0 to 1 across a box, mirrored if asked."""

    def __init__(self, pen: ImageDraw.ImageDraw, box: Box, mirrored: bool = False) -> None:
        self.pen, self.box, self.mirrored = pen, box, mirrored

    def _points(self, coordinates: Sequence[float]) -> list[tuple[float, float]]:
        left, top, right, bottom = self.box
        if self.mirrored:
            left, right = right, left
        pairs = zip(coordinates[::2], coordinates[1::2], strict=True)
        return [(left + x * (right - left), top + y * (bottom - top)) for x, y in pairs]

    def polygon(self, fill: Colour, *coordinates: float) -> None:
        self.pen.polygon(self._points(coordinates), fill)

    def rectangle(self, fill: Colour, x0: float, y0: float, x1: float, y1: float) -> None:
        self.polygon(fill, x0, y0, x1, y0, x1, y1, x0, y1)

    def ellipse(self, fill: Colour, *corners: float) -> None:
        (x0, y0), (x1, y1) = self._points(corners)
        self.pen.ellipse((min(x0, x1), y0, max(x0, x1), y1), fill)

    def limb(self, fill: Colour, thickness: float, *coordinates: float) -> None:
        width = max(1, round(thickness * (self.box[2] - self.box[0])))
        self.pen.line(self._points(coordinates), fill, width, joint="curve")


def person(sketch: Sketch, rng: Generator, winter: bool) -> None:
    """A walker. In winter: a long coat, and often a hood."""
    skin = shade((224, 172, 140), rng.uniform(0.4, 1.1))
    top, trousers, hair = colour(rng), shade(colour(rng), 0.55), colour(rng, 10, 90)
    stride, lean = rng.uniform(0.08, 0.38), rng.uniform(-0.05, 0.05)
    for side, light in ((-1, 0.8), (1, 1.0)):
        foot, knee = 0.5 + side * stride, 0.5 + side * (0.06 + stride / 2) + rng.uniform(0, 0.06)
        sketch.limb(shade(trousers, light), 0.22, 0.5 + side * 0.1, 0.5, knee, 0.74, foot, 0.97)
        sketch.ellipse((25, 25, 30), foot - 0.11, 0.95, foot + 0.15, 1)
    hem, flare = (rng.uniform(0.62, 0.8), 0.33) if winter else (rng.uniform(0.5, 0.56), 0.22)
    sketch.polygon(top, 0.24 + lean, 0.17, 0.76 + lean, 0.17, 0.5 + flare, hem, 0.5 - flare, hem)
    for side in (-1, 1):
        hand = 0.5 + side * rng.uniform(0.25, 0.44)
        shoulder = 0.5 + lean + side * 0.25
        sketch.limb(shade(top, 0.8), 0.15, shoulder, 0.19, 0.5 + side * 0.36, 0.35, hand, 0.5)
        sketch.ellipse(skin, hand - 0.06, 0.49, hand + 0.06, 0.54)
    if winter and rng.random() < 0.6:
        sketch.ellipse(shade(top, 0.9), 0.26 + lean, 0, 0.74 + lean, 0.2)
    else:
        sketch.ellipse(hair, 0.34 + lean, 0, 0.66 + lean, 0.13)
    sketch.ellipse(skin, 0.38 + lean, 0.04, 0.66 + lean, 0.165)


def car(sketch: Sketch, rng: Generator, winter: bool) -> None:
    """A car from the side. In winter: its lamps lit, and often snow on its roof."""
    paint, glass = colour(rng), shade((110, 150, 180), rng.uniform(0.3, 1.2))
    rear, front, waist = rng.uniform(0.04, 0.28), rng.uniform(0.58, 0.7), rng.uniform(0.36, 0.46)
    sketch.polygon(paint, max(0, rear - 0.12), waist, rear, 0, front, 0, front + 0.15, waist)
    sketch.polygon(
        glass, rear - 0.02, waist, rear + 0.03, 0.08, front - 0.02, 0.08, front + 0.1, waist
    )
    sketch.limb(paint, 0.025, (rear + front) / 2, 0.04, (rear + front) / 2, waist)
    sketch.polygon(paint, 0, waist, 0.82, waist, 1, waist + 0.1, 1, 0.84, 0, 0.84)
    sketch.rectangle(shade(paint, 0.6), 0, 0.74, 1, 0.84)
    for axle in (0.2, 0.8):
        sketch.ellipse((20, 20, 22), axle - 0.09, 0.6, axle + 0.09, 1)
        sketch.ellipse(
            shade((170, 170, 175), 0.4 if winter else 1), axle - 0.045, 0.7, axle + 0.045, 0.9
        )
    lamp = 0.2 if winter else 0.1
    sketch.ellipse((255, 250, 200), 1 - lamp / 2, waist + 0.08, 1, waist + 0.08 + lamp)
    sketch.rectangle((230, 40, 30), 0, waist + 0.05, 0.03, waist + 0.17)
    if winter and rng.random() < 0.6:
        sketch.rectangle((240, 240, 250), rear, 0, front, 0.09)


def tree(sketch: Sketch, rng: Generator, winter: bool) -> None:
    """In leaf, or bare."""
    bark = shade((95, 70, 50), rng.uniform(0.6, 1.2))
    sketch.limb(bark, 0.12, 0.5, 1, 0.5, 0.4)
    for x, y in rng.uniform((0.15, 0.1), (0.85, 0.5), (9, 2)):
        if winter:
            sketch.limb(bark, 0.04, 0.5, y + 0.3, x, y)
        else:
            sketch.ellipse(
                shade((70, 140, 60), rng.uniform(0.6, 1.3)), x - 0.2, y - 0.1, x + 0.2, y + 0.1
            )


def street_lamp(sketch: Sketch, rng: Generator, winter: bool) -> None:
    """Its head and post look a little like a person's."""
    sketch.limb(colour(rng, 40, 80), 0.1, 0.5, 1, 0.5, 0.1)
    sketch.ellipse((255, 240, 170) if winter else colour(rng), 0.32, 0, 0.68, 0.14)


def stall(sketch: Sketch, rng: Generator, winter: bool) -> None:
    """A cabinet on two legs, with a lit panel in winter."""
    paint = colour(rng)
    for x in (0.3, 0.7):
        sketch.limb(shade(paint, 0.5), 0.1, x, 1, x, 0.7)
    sketch.rectangle(paint, 0.15, 0.45, 0.85, 0.82)
    sketch.rectangle((250, 230, 160) if winter else shade(paint, 0.6), 0.25, 0.5, 0.75, 0.62)
