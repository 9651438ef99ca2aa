"""How hard an image is, judged by the boxes found in it."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from acclimate import _core
from acclimate.errors import AcclimateError
from acclimate.threads import thread_count

if TYPE_CHECKING:
    from torch import Tensor

    from acclimate.data import Sample

# Under this many boxes, starting a thread costs more than it saves.
_BOXES_FOR_A_THREAD = 150_000


def difficulty(
    boxes: Any,
    offsets: Any,
    scores: Any = None,
    threshold: float | None = None,
    *,
    n_jobs: int | None = -1,
    check: bool = True,
) -> Any:
    """Score each image as n² / Σ wᵢhᵢ over its n boxes. An image with none gets infinity.

    Boxes are (N, 4) xyxy, and image i owns `boxes[offsets[i]:offsets[i + 1]]`. With `scores`, only
    boxes that reach `threshold` count. The result is float64, and lies where the boxes do: in a
    NumPy array, or in a tensor on their device.

    A GPU works on the current stream, and is waited for so that bad input raises an error. With
    `check=False` it is not, and bad input gives NaN.
    """
    if (scores is None) != (threshold is None) or threshold != threshold:
        raise AcclimateError("give both scores and a threshold that is a number, or neither")
    if type(boxes) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(boxes, torch.Tensor):
            if boxes.is_cuda:
                return _on_gpu(boxes, offsets, scores, threshold or 0, check)
            arrays = [_to_numpy(v) if torch.is_tensor(v) else v for v in (boxes, offsets, scores)]
            result = difficulty(arrays[0], arrays[1], arrays[2], threshold, n_jobs=n_jobs)
            return torch.from_numpy(result)
        boxes = np.asarray(boxes)

    offsets, scores = np.asarray(offsets), None if scores is None else np.asarray(scores)
    count = _box_count(boxes.shape, offsets.shape, None if scores is None else scores.shape)
    if offsets.dtype.kind not in "iu":
        raise AcclimateError(f"offsets must be integers, not {offsets.dtype}")
    if boxes.dtype.kind not in "fiu" or (scores is not None and scores.dtype.kind not in "fiu"):
        raise AcclimateError("boxes and scores must be numbers")
    single = boxes.dtype.char == "f"
    if scores is not None:
        single &= scores.dtype.char in "ef"
        # As `scores >= threshold` has it, so that a float32 score of 0.7 reaches 0.7.
        threshold = float(np.result_type(scores, 0.0).type(threshold))
    worth = count // _BOXES_FOR_A_THREAD
    threads = min(thread_count(n_jobs), worth) if worth else 1
    return _core.difficulty(boxes, offsets, scores, threshold or 0.0, threads, single)


def _box_count(boxes: Sequence[int], offsets: Sequence[int], scores: Sequence[int] | None) -> int:
    """Check the three shapes."""
    if boxes[1:] != (4,) and boxes != (0,):
        raise AcclimateError(f"boxes must have the shape (N, 4), not {tuple(boxes)}")
    if len(offsets) != 1 or not offsets[0]:
        raise AcclimateError("offsets must be a list with one more entry than there are images")
    if scores is not None and scores != boxes[:1]:
        raise AcclimateError(f"scores must have the shape ({boxes[0]},), not {tuple(scores)}")
    return boxes[0]


def _to_numpy(tensor: "Tensor") -> NDArray[Any]:
    is_bfloat16 = tensor.dtype is sys.modules["torch"].bfloat16
    return (tensor.float() if is_bfloat16 else tensor).numpy(force=True)


def _on_gpu(boxes: "Tensor", offsets: Any, scores: Any, threshold: float, check: bool) -> "Tensor":
    import torch

    if not hasattr(_core, "difficulty_cuda"):
        raise AcclimateError(
            "this build has no CUDA kernel: reinstall with nvcc, or pass boxes.cpu()"
        )
    device = boxes.device
    offsets = torch.as_tensor(offsets, device=device)
    scores = None if scores is None else torch.as_tensor(scores, device=device)
    count = _box_count(boxes.shape, offsets.shape, None if scores is None else scores.shape)
    if offsets.is_floating_point():
        raise AcclimateError(f"offsets must be integers, not {offsets.dtype}")
    given = [boxes] if scores is None else [boxes, scores]
    single = all(tensor.is_floating_point() and tensor.itemsize <= 4 for tensor in given)
    if scores is not None and scores.is_floating_point():
        threshold = torch.tensor(threshold, dtype=scores.dtype).item()
    boxes, *scored = (
        t.detach().to(torch.float32 if single else torch.float64).contiguous() for t in given
    )
    boxes = boxes.clone() if boxes.data_ptr() % 16 else boxes
    offsets = offsets.long().contiguous()
    with torch.cuda.device(device):
        out = torch.empty(len(offsets) - 1, dtype=torch.float64, device=device)
        workspace = torch.empty(_core.difficulty_workspace(count), dtype=torch.uint8, device=device)
        _core.difficulty_cuda(
            boxes.data_ptr(),
            count,
            offsets.data_ptr(),
            len(out),
            scored[0].data_ptr() if scored else 0,
            threshold,
            single,
            out.data_ptr(),
            workspace.data_ptr(),
            device.index,
            torch.cuda.current_stream().cuda_stream,
            check,
        )
    return out


def sample_difficulty(
    samples: Sequence["Sample"], scale: Callable[["Sample"], float]
) -> NDArray[np.float64]:
    """The score of each sample's boxes, but the ignored ones, enlarged by its `scale`."""
    boxes = [sample.boxes[~sample.ignored] * scale(sample) for sample in samples]
    return np.asarray(difficulty(np.concatenate(boxes), np.cumsum([0, *map(len, boxes)])))


def detection_difficulty(samples: Sequence["Sample"], confident: float) -> NDArray[np.float64]:
    """The score of the detections that reach `confident`, measured by their image's longer side."""
    sure = [sample.above(confident) for sample in samples]
    return sample_difficulty(sure, lambda s: 1 / max(s.width, s.height, 1))


def easy_to_hard(scores: ArrayLike, count: int) -> list[list[int]]:
    """The indices of `count` batches of equal size. Ties keep their order."""
    return [batch.tolist() for batch in np.array_split(np.argsort(scores, kind="stable"), count)]
