"""Build the ONNX model: the control flow of `inference.py` around traced tensor functions."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import onnx
import onnx.inliner
import torch
from torch import Tensor, nn

from acclimate.deep import tiling
from acclimate.deep.config import ModelConfig
from acclimate.deep.inference import Predictor

_OPSET = 18
_DOMAIN = "traced"

# Tiles are resized as Pillow does it, with rounding to bytes after each axis. A call in the
# `traced` domain goes to the function of that name in `build_onnx_model`.
_CONTROL_FLOW = """
<ir_version: 8, opset_import: ["" : $opset, "traced" : 1]>
acclimate (uint8[batch, height, width, 3] images)
    => (float[batch, rows, 4] boxes, float[batch, rows] scores, int64[batch, rows] labels)
<float half = {0.5}, bool always = {1}, int64[2] spatial_axes = {1, 0}, float[0, 7] no_rows = {}>
{
    frame_shape = Shape <start = 1, end = 3> (images)
    frame_size = Gather (frame_shape, spatial_axes)
    regions, sizes, levels, scales, is_search = traced.build_pyramid (frame_size)
    tile_count = Size (levels)
    padded, counts = Scan <num_scan_inputs = 1, body = detect_frame (uint8[height, width, 3] frame)
        => (float[?, 6] frame_padded, int64 frame_count)
    {
        frame_rows = Loop <body = detect_tile (int64 index, bool _, float[?, 7] previous_rows)
            => (bool keep_going, float[?, 7] rows)
        {
            starts, ends, tile_width, tile_height = traced.locate_tile (index, regions, sizes)
            region = Slice (frame, starts, ends, spatial_axes)
            planes = Transpose <perm = [2, 0, 1]> (region)
            pixels = Cast <to = 1> (planes)
            narrow = Resize <mode = "linear", antialias = 1, exclude_outside = 1, axes = [2]>
                (pixels, "", "", tile_width)
            narrow_offset = Add (narrow, half)
            narrow_bytes = Floor (narrow_offset)
            resized = Resize <mode = "linear", antialias = 1, exclude_outside = 1, axes = [1]>
                (narrow_bytes, "", "", tile_height)
            resized_offset = Add (resized, half)
            tile = Floor (resized_offset)
            tile_rows = traced.run_network (tile)
            rows, keep_going = traced.append_tile
                (previous_rows, tile_rows, index, regions, sizes, levels, scales, is_search)
        }> (tile_count, always, no_rows)
        frame_padded, frame_count = traced.merge_levels
            (frame_rows, regions, sizes, levels, scales, is_search)
    }> (images)
    boxes, scores, labels = traced.split_columns (padded, counts)
}
"""


class _Traceable(nn.Module):
    """A function as a module, which registers the `network` whose weights it uses."""

    def __init__(self, function: Callable[..., Any], network: nn.Module | None = None) -> None:
        super().__init__()
        self.function, self.network = function, network

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def build_onnx_model(predictor: Predictor, example: Tensor) -> onnx.ModelProto:
    """Return the model, traced on the float (3, height, width) pixel values `example`."""
    functions = _trace_tiling(predictor.model, predictor.base_limit, predictor.max_limit)
    network = _Traceable(lambda tile: predictor.run_network([tile])[0], predictor.network)
    functions["run_network"] = _trace(network, example)
    return _link(onnx.parser.parse_model(_CONTROL_FLOW.replace("$opset", str(_OPSET))), functions)


def _trace_tiling(
    model: ModelConfig, min_row_count: int, max_tile_row_count: int
) -> dict[str, onnx.GraphProto]:
    def build_pyramid(frame_size: Tensor) -> tuple[Tensor, ...]:
        return tuple(tiling.build_pyramid(frame_size.double(), model))

    def locate_tile(index: Tensor, regions: Tensor, sizes: Tensor) -> tuple[Tensor, ...]:
        region, size = regions[index].long(), sizes[index].long()
        return region[:2], region[2:], size[:1], size[1:]

    def append_tile(rows: Tensor, new_rows: Tensor, index: Tensor, *fields: Tensor) -> Any:
        pyramid = tiling.Pyramid(*fields)
        rows = torch.cat([rows, tiling.map_to_frame(new_rows, index, pyramid, model)])
        level = pyramid.levels[index]
        is_level_complete = (pyramid.levels <= level).sum() == index + 1
        evidence = tiling.compute_evidence(rows, pyramid)
        return rows, ~(is_level_complete & tiling.is_search_finished(evidence, level, pyramid))

    def merge_levels(rows: Tensor, *fields: Tensor) -> Any:
        """Pad to a length that every frame of the batch shares, with label -1."""
        pyramid = tiling.Pyramid(*fields)
        merged = tiling.merge_levels(rows, pyramid, model)
        length = pyramid.levels.shape[0] * max_tile_row_count
        padding = torch.tensor([[0.0, 0, 0, 0, 0, -1]]).repeat(length, 1)
        padded = torch.cat([merged, padding])[:length]
        return padded, (padded[:, tiling.LABEL] >= 0).sum()

    def split_columns(padded: Tensor, counts: Tensor) -> tuple[Tensor, ...]:
        rows = padded[:, : counts.max().clamp(min=min_row_count)]
        return rows[..., :4], rows[..., tiling.SCORE], rows[..., tiling.LABEL].long()

    size, index = torch.tensor([4000, 3000]), torch.tensor(0)
    pyramid, rows = build_pyramid(size), torch.tensor([[0.0, 0, 9, 9, 0.9, 0, 0]] * 3)
    examples: dict[Callable[..., Any], Sequence[Tensor]] = {
        build_pyramid: [size],
        locate_tile: [index, *pyramid[:2]],
        append_tile: [rows, rows[:2, :6].clone(), index, *pyramid],
        merge_levels: [rows, *pyramid],
        split_columns: [torch.zeros(2, min_row_count + 1, 6), torch.tensor([1, 2])],
    }
    return {f.__name__: _trace(_Traceable(f), *inputs) for f, inputs in examples.items()}


def _trace(module: nn.Module, *inputs: Tensor) -> onnx.GraphProto:
    """Return the graph of `module`, with every input listed and every input axis dynamic."""
    names, buffer = [f"input_{index}" for index in range(len(inputs))], io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # torchvision's detectors are written for the tracing exporter.
        torch.onnx.export(
            module.eval(),
            inputs,
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=names,
            dynamic_axes={n: list(range(i.ndim)) for n, i in zip(names, inputs, strict=True)},
        )
    graph = onnx.load_from_string(buffer.getvalue()).graph
    del graph.input[:]  # the exporter omits unused inputs
    graph.input.extend(onnx.ValueInfoProto(name=name) for name in names)
    return graph


def _find_calls(graph: onnx.GraphProto) -> Iterator[tuple[onnx.NodeProto, onnx.GraphProto]]:
    """Yield each call of a traced function, with the graph or subgraph that holds it."""
    for node in graph.node:
        if node.domain == _DOMAIN:
            yield node, graph
        for attribute in node.attribute:
            yield from _find_calls(attribute.g)


def _link(model: onnx.ModelProto, functions: dict[str, onnx.GraphProto]) -> onnx.ModelProto:
    """Inline `functions` at their calls in `model`."""
    for call, caller in _find_calls(model.graph):
        graph = functions[call.op_type]
        for weight in graph.initializer:
            call.input.append(f"{call.op_type}/{weight.name}")
            caller.initializer.append(weight)
            caller.initializer[-1].name = call.input[-1]
        inputs = [value.name for value in (*graph.input, *graph.initializer)]
        outputs, opsets = [value.name for value in graph.output], model.opset_import[:1]
        model.functions.append(
            onnx.helper.make_function(_DOMAIN, call.op_type, inputs, outputs, graph.node, opsets)
        )
    inlined = onnx.inliner.inline_local_functions(model)
    del inlined.opset_import[1:]
    return inlined
