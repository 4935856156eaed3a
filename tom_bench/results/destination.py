"""Where a report goes, and writing it there without touching anyone else's files."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tom_bench.errors import RunError, UsageError
from tom_bench.results.reference import SHIPPED
from tom_bench.results.study import Study, plain_name
from tom_bench.store.folder import MANIFEST, REPORT, is_full, write_atomically

INVENTORY = "tom-bench-files.txt"
"""Lists what reports have written in a folder. Only those files are ever replaced or removed."""
ELSEWHERE = "To write it elsewhere, use `tom-bench report DIR --out OTHER`."
"""Not a bare `--out`, which under `run` would train everything again."""


def default_folder(study: Study, reference: str | None) -> Path:
    if not study.roots:
        return Path("reports", f"reference-{reference}" if reference else "reference")
    suffix = "-with-reference" * study.with_reference
    roots = sorted(root.resolve() for root in study.roots)
    if len(roots) == 1 and not roots[0].is_relative_to(SHIPPED.resolve()):
        return study.roots[0] / f"{REPORT}{suffix}"
    names = "+".join(plain_name(root.name)[:30] for root in roots[:3])
    digest = hashlib.sha256(b"\0".join(map(bytes, roots))).hexdigest()[:6]
    return Path("reports", f"{names}-{digest}{suffix}")


def check_folder(folder: Path, advice: str = ELSEWHERE) -> None:
    if (folder / MANIFEST).exists():
        raise UsageError(
            f"{folder} is a results folder, with a results.csv of its own. Choose another --out."
        )
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. {advice}")


@contextmanager
def writing(folder: Path, advice: str = ELSEWHERE) -> Iterator[None]:
    """Turn a failure to write into a message."""
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise RunError(
                f"The disk is full ({error.strerror}), so the report in {folder} is incomplete. The results "
                "are safe. Free some space, and repeat the command."
            ) from None
        raise UsageError(f"Cannot write the report to {folder}: {error}. {advice}") from None


def publish(folder: Path, files: dict[str, bytes], advice: str = ELSEWHERE) -> None:
    inventory = folder / INVENTORY
    earlier = set(inventory.read_text(encoding="utf-8").split()) if inventory.is_file() else set()
    for name in files.keys() - earlier:
        if (folder / name).exists():
            raise UsageError(f"{folder / name} was not written by a report. Move it. {advice}")
    # Listed before they are written, so that an interrupted report is still known as ours.
    write_atomically(inventory, "\n".join(sorted(earlier | files.keys())).encode())
    for name, data in files.items():
        # These can be made again, so they do not wait for the disk as results do, which took seconds.
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_bytes(data)
    for name in earlier - files.keys():
        # The list may have come from another machine, with the results.
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)
    write_atomically(inventory, "\n".join(sorted(files)).encode())
