"""Files of tensors, that is, checkpoints and weights. They are written whole, and verified when read."""

import io
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from tom_bench.store.folder import Damaged, check_format, write_atomically


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path, buffer.getvalue())


def load_tensors(path: Path) -> dict[str, Any]:
    """The file's content, on the CPU. Loading runs no code from the file. Raises `Damaged`."""
    data = io.BytesIO(path.read_bytes())
    try:
        # torch.load does not verify the archive's checksums.
        if zipfile.ZipFile(data).testzip():
            raise ValueError("wrong checksum")
    except MemoryError:
        raise
    except Exception:
        raise Damaged(path) from None
    data.seek(0)
    try:
        content = torch.load(data, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError) as error:
        # Only a file that asks to run code, or whose index is wrong, is at fault here. Taking a fault of
        # PyTorch's or a lack of memory for damage would have a sound run trained again.
        if isinstance(error, RuntimeError) and not re.search(
            "PytorchStreamReader|inline_container", str(error)
        ):
            raise
        raise Damaged(path) from None
    check_format(path, content)
    return content
