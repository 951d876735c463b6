"""The private extension. An entry is the position of one of Model.entries(), and paths are bytes."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, final

from ._reports import Inspection
from ._tensors import Array

@final
class Limits:
    max_rank: int
    max_layers: int
    max_nesting: int
    max_loop_trips: int
    max_constant_bytes: int
    max_memory_bytes: int
    def __init__(self) -> None: ...

@final
class Model:
    @staticmethod
    def load(path: bytes, limits: Limits, /) -> Model: ...
    @staticmethod
    def borrow(content: bytes, path: bytes | None, limits: Limits, /) -> Model:
        """Reads the content in place, and keeps a reference to it. Any external data lies beside the path."""

    def name(self) -> str: ...
    def with_carry(self, outputs_to_inputs: dict[str, str], /) -> Model: ...
    def metadata(self, entry: int, /) -> dict[str, Any]: ...
    def packed_file(self, name: str, /) -> bytes: ...
    def content(self) -> bytes: ...
    def external_digest(self) -> int:
        """A hash of the start of each tensor that lies in another file."""

    def entries(self) -> list[tuple[str, list[dict[str, Any]], list[dict[str, Any]]]]:
        """The key, inputs and outputs of the main graph, and then of each signature."""

@final
class TfLiteFile:
    """A model's tensors by their indices in the file, which is how LiteRT's interface names them."""

    def __init__(self, model: Model, /) -> None: ...
    def subgraphs(self) -> list[dict[str, Any]]: ...
    def signatures(self) -> list[dict[str, Any]]: ...
    def tensor(self, subgraph: int, index: int, /) -> dict[str, Any]: ...
    def constant(self, subgraph: int, index: int, /) -> Array | None: ...

@final
class Engine:
    def __init__(
        self,
        model: Model,
        threads: int,
        backends: Sequence[str],
        backend_path: bytes,
        backend_options: dict[str, str],
        plan_cache_size: int,
        keep_intermediates: bool,
        strict_math: bool,
        allow_resize: bool,
        uses_float16: bool,
        cache_folder: bytes,
        /,
    ) -> None: ...
    def run(self, entry: int, arrays: tuple[Array, ...], /) -> list[Array]: ...
    def run_selected(
        self, entry: int, arrays: tuple[Array, ...], outputs: Sequence[int], buffers: tuple[Array | None, ...], /
    ) -> list[Array]:
        """Computes only these outputs. Each is written to its buffer, if it has one."""

    def model(self) -> Model: ...
    def run_and_keep(self, entry: int, arrays: tuple[Array, ...], /) -> tuple[list[Array], dict[str, Array]]:
        """Also gives every tensor that was computed, by name. The engine must not be used for plain runs."""

    def time(
        self, entry: int, arrays: tuple[Array, ...], iterations: int, start: Engine | None, /
    ) -> tuple[list[int], list[tuple[dict[str, Any], int, list[int]]]]:
        """The nanoseconds of each run, and each workload with its calls in all and its nanoseconds in each run that it
        took part in. Each run begins with the state of `start`, if that is given. The engine must not be used for
        plain runs."""

    def inspect(self, entry: int, shapes: Sequence[Sequence[int]], /) -> Inspection: ...
    def compile_stats(self) -> dict[str, Any]: ...
    def clone(self) -> Engine: ...
    def cancel(self) -> None: ...
    def reset_state(self) -> None: ...
    def copy_state_from(self, other: Engine, /) -> None: ...
    def threads(self) -> int: ...
    def warnings(self) -> list[str]: ...

class Fit(Enum):
    stretch = ...
    crop = ...
    letterbox = ...

class PixelFormat(Enum):
    rgb = ...
    bgr = ...
    rgba = ...
    bgra = ...
    grey = ...
    nv12 = ...
    nv21 = ...
    yuyv = ...
    grey16 = ...
    rgb16 = ...
    rgba16 = ...

class YuvEncoding(Enum):
    bt601 = ...
    bt601_full = ...
    bt709 = ...
    bt709_full = ...

@final
class FrameConverter:
    def __init__(
        self,
        model: Model,
        entry: int,
        input: int,
        shape: Sequence[int],
        fit: Fit,
        mean_std_unit: tuple[Sequence[float], Sequence[float], float] | None,
        bgr: bool,
        antialias: bool,
        padding: float,
        layout: str,
        /,
    ) -> None: ...
    def layout(self) -> str: ...
    def convert(
        self,
        pixels: Array,
        width: int,
        height: int,
        format: PixelFormat,
        chroma: Array | None,
        encoding: YuvEncoding,
        out: Array,
        item: int,
        /,
    ) -> tuple[float, float, float, float]:
        """Gives the fields of a FrameMapping. It trusts the planes to have the rows that the format needs."""

def backends(backend_path: bytes, backend_options: dict[str, str], /) -> tuple[list[dict[str, Any]], list[str]]:
    """Each backend, and a warning for each plug-in that did not load."""

def onnx_inputs(model: Model, /) -> tuple[list[list[str]], list[dict[str, Any]], list[str]]:
    """The denotations of each input's axes, the overridable initializers, and the names of all initializers."""

def open_onnx_inputs(model: Model, names: Sequence[str], /) -> Model:
    """Makes each name an input of any shape. Those that were initializers come last, in this order."""

def cpu_level() -> str: ...
def version() -> str: ...
