"""IO binding: inputs and outputs that stay attached to a session from one run to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._tensors import Array
from ._errors import RAISED, get_reason
from ._options import RunOptions
from ._runner import Runner
from ._values import OrtValue, require_cpu, view_memory

if TYPE_CHECKING:
    from ._session import InferenceSession


class IOBinding:
    """A run reads and writes the bound memory itself, so a change to a bound input shows in the next run.

    binding = session.io_binding()
    binding.bind_cpu_input("x", array)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    [y] = binding.copy_outputs_to_cpu()
    """

    def __init__(self, session: InferenceSession) -> None:
        self._runner = session._runner
        self._inputs: dict[str, Array] = {}
        self._buffers: dict[str, Array | None] = {}  # None for an output that each run allocates.
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, view_memory(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._runner.feedable:
            raise RuntimeError(f"cannot bind the input '{name}': the model has {[*self._runner.feedable]}")
        self._inputs[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run allocates the output, in whatever shape it then has."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, OrtValue(None))
        elif element_type is None or shape is None:
            raise ValueError(f"the output '{name}' has a buffer_ptr, so it also needs its element_type and shape")
        else:
            self.bind_ortvalue_output(name, OrtValue(view_memory(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = ortvalue.numpy() if ortvalue.has_value() else None
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [np.array(value.numpy()) for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """There is no device to wait for."""

    def synchronize_outputs(self) -> None:
        """There is no device to wait for."""

    def _run(self, runner: Runner, options: RunOptions | None) -> None:
        """As in ONNX Runtime, every failure of a bound run is a RuntimeError."""
        if not self._buffers:
            raise RuntimeError("no output is bound: call bind_output() first")
        failures: tuple[type[Exception], ...] = (ValueError, *RAISED)
        try:
            results = runner.run_into(self._buffers, self._inputs, options)
        except failures as error:
            raise RuntimeError(f"Error in execution: {get_reason(error)}") from None
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is None:
                self._outputs[name] = OrtValue(result)
