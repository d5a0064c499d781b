"""Write a file whole or not at all."""

import errno
import os
import shutil
import tempfile
from pathlib import Path


def refuse_folder(path: str | os.PathLike[str]) -> None:
    name = os.fspath(path)
    if os.path.basename(name) in ("", ".", "..") or os.path.isdir(name):
        raise IsADirectoryError(errno.EISDIR, "This is a folder; add the name of a file", name)


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Write `content` (text as UTF-8) to `path`. If that fails, an existing file is unchanged."""
    refuse_folder(path)
    data = content.encode() if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
            target.write_bytes(data)
            return
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".microbp-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(data)
            if target.exists():
                target.open("ab").close()  # fails if the file is read-only
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
