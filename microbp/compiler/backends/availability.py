"""Which back end this process can use."""

import ctypes
import mmap
import sys
import warnings

_OLDEST_LLVM = 15  # as in llvmlite 0.44
_FAULTY_ON_ARM = 20  # as in 0.45 to 0.47: its copy propagation aborts the process
_said: set[str] = set()


def chosen(backend: str) -> str:
    """Either "native" or "python". Where llvmlite is there but of no use, "auto" warns once."""
    if backend == "python":
        return backend
    try:
        obstacle = _obstacle()
    except ModuleNotFoundError:
        if backend == "auto":
            return "python"
        obstacle = "llvmlite is not installed (`pip install llvmlite`, or microbp's extra `native`)"
    if obstacle is None:
        return "native"
    if backend == "native":
        raise ImportError(f"backend='native' cannot run: {obstacle}. backend='python' can.")
    if obstacle not in _said:
        _said.add(obstacle)
        message = f"bp.compile uses its slower Python back end, because {obstacle}."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return "python"


def _obstacle() -> str | None:
    import llvmlite

    if not _memory_may_execute():  # before llvmlite's library, which makes code as it loads
        return "this process is forbidden to make memory executable"
    try:
        import llvmlite.binding
    except Exception as error:  # a library that is missing, or was built for another system
        return f"llvmlite cannot load ({type(error).__name__}: {error})"
    version = llvmlite.binding.llvm_version_info[0]
    is_arm = llvmlite.binding.get_process_triple().startswith(("aarch64", "arm64"))
    if version < _OLDEST_LLVM or (is_arm and version == _FAULTY_ON_ARM):
        return (
            f"llvmlite {llvmlite.__version__} is too old (numba works with one version only, so "
            "if you have numba, get a newer llvmlite by upgrading numba)"
        )
    return None


def _memory_may_execute() -> bool:
    """Try what LLVM will do. It ignores a refusal, and the process crashes on the first call."""
    if sys.platform == "win32":
        return True
    with mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE) as page:
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        size, rights = ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_EXEC
        return not ctypes.CDLL(None).mprotect(start, size, rights)
