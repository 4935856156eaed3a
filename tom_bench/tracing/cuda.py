"""CUDA graphs: launch a whole iteration at once."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


def capture(work: Callable[[], None], written: list[Tensor]) -> Callable[[], None]:
    """`work` as a graph. It has to run once beforehand, so whatever it writes is put back."""
    before = [tensor.clone() for tensor in written]
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    for tensor, old in zip(written, before, strict=True):
        tensor.copy_(old)
    return graph.replay


@cache
def _stream(device: int, index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def side_by_side(jobs: Iterable[Callable[[], T]], device: torch.device) -> list[T]:
    """The results of jobs that do not depend on each other. In a CUDA graph, their kernels overlap."""
    if device.type != "cuda" or not torch.cuda.is_current_stream_capturing():
        return [job() for job in jobs]
    main, results, used = torch.cuda.current_stream(), [], []
    for index, job in enumerate(jobs):
        used.append(stream := _stream(main.device_index, index))
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            results.append(job())
    for stream in used:
        main.wait_stream(stream)
    return results
