"""TensorFlow Lite's C API through ctypes, for Ulna's library and for the real one in the pymicro-wakeword wheel.

with Session(OURS, model) as it:
    it.AllocateTensors()     # TfLiteInterpreterAllocateTensors(interpreter)
    it.run(np.ones(4, "f4"))
"""

import ctypes as c
import re
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from tool import PROGRAM, ROOT

HEADERS = ROOT / "include" / "ulna_tflite"
OUR_PATH = PROGRAM.parent / "libtensorflowlite_c.so"
REAL_PATH = Path(distribution("pymicro-wakeword").locate_file("pymicro_wakeword/lib/libtensorflowlite_c.so"))

OK, ERROR, DELEGATE_ERROR, UNRESOLVED_OPS, CANCELLED = 0, 1, 2, 7, 8
DTYPES = {1: "f4", 2: "i4", 3: "u1", 4: "i8", 6: "?", 7: "i2", 8: "c8", 9: "i1", 10: "f2", 11: "f8", 13: "u8"}
DTYPES |= {16: "u4", 17: "u2"}


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


P = c.c_void_p
Params = struct(scale=c.c_float, zero_point=c.c_int32)
Affine = struct(scale=P, zero_point=P, quantized_dimension=c.c_int32)
Allocation = struct(data=P, bytes=c.c_size_t)
XnnpackOptions = struct(num_threads=c.c_int32, flags=c.c_uint32, cache=P, variables=c.c_bool, path=c.c_char_p)
Delegate = struct(data=P, prepare=P, copy_from=P, copy_to=P, free=P, flags=c.c_int64, builder=P)
Tensor = struct(
    type=c.c_int,
    data=P,
    dims=P,
    params=Params,
    allocation_type=c.c_int,
    bytes=c.c_size_t,
    allocation=P,
    name=c.c_char_p,
    delegate=P,
    buffer_handle=c.c_int,
    data_is_stale=c.c_bool,
    is_variable=c.c_bool,
    quantization=struct(type=c.c_int, params=c.POINTER(Affine)),
    sparsity=P,
    dims_signature=P,
)
Reporter = c.CFUNCTYPE(None, P, c.c_char_p, P)
C_TYPES = {
    "void": None,
    "bool": c.c_bool,
    "size_t": c.c_size_t,
    "int64_t": c.c_int64,
    "const char*": c.c_char_p,
    "TfLiteQuantizationParams": Params,
    "TfLiteXNNPackDelegateOptions": XnnpackOptions,
    "TfLiteDelegate": Delegate,
}


def read_prototypes():
    """The result and the parameters of each function in our headers, as ctypes names them."""

    def convert(name):
        return C_TYPES.get(name, P if name.endswith("*") else c.c_int)

    text = " ".join(" ".join(header.read_text() for header in HEADERS.rglob("*.h")).split())
    text = re.sub(r"void \(\*reporter\)\(.*?\)", "void* reporter", text)
    return {
        name: (convert(result), [convert(one.strip().rpartition(" ")[0]) for one in given.split(",") if one != "void"])
        for result, name, given in re.findall(r"TFL_CAPI_EXPORT ([\w *]+) (TfLite\w+)\((.*?)\);", text)
    }


PROTOTYPES = read_prototypes()


class Library:
    """Its attributes are the C functions, without the "TfLite" that their names start with."""

    def __init__(self, path):
        library = c.CDLL(str(path))
        for name, (result, parameters) in PROTOTYPES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
            setattr(self, name.removeprefix("TfLite"), function)


OURS, REAL = Library(OUR_PATH), Library(REAL_PATH)


class Messages(list):
    """What `callback`, an error reporter, has been told."""

    def __init__(self):
        def report(_, pattern, arguments):
            text = c.create_string_buffer(4096)
            c.CDLL(None).vsnprintf(text, len(text), pattern, P(arguments))
            self.append(text.value.decode())

        self.callback = Reporter(report)

    def take(self):
        text = "\n".join(self)
        self.clear()
        return text


def sizes(*values):
    """The last two arguments of a function that resizes."""
    return (c.c_int * len(values))(*values), len(values)


def read_array(address, element=c.c_int):
    """A TfLiteIntArray or a TfLiteFloatArray. Null counts as empty."""
    return list((element * c.c_int.from_address(address).value).from_address(address + 4)) if address else []


def describe(address):
    """The members of a TfLiteTensor, as a program that has the struct reads them."""
    tensor = Tensor.from_address(address)
    plain = "type", "allocation_type", "bytes", "name", "delegate", "buffer_handle", "is_variable", "sparsity"
    found = {name: getattr(tensor, name) for name in plain}
    found |= {"dims": read_array(tensor.dims), "dims_signature": read_array(tensor.dims_signature)}
    found |= {"params": (tensor.params.scale, tensor.params.zero_point), "has_data": bool(tensor.data)}
    if tensor.quantization.type:
        affine = tensor.quantization.params.contents
        found["affine"] = read_array(affine.scale, c.c_float), read_array(affine.zero_point), affine.quantized_dimension
    return found


def view(address):
    """A tensor's own memory."""
    tensor = Tensor.from_address(address)
    memory = (c.c_char * tensor.bytes).from_address(tensor.data) if tensor.bytes else b""
    return np.frombuffer(memory, DTYPES[tensor.type]).reshape(read_array(tensor.dims))


class Handle:
    """`handle.Invoke()` calls the library's function of that name, after the prefix, on the pointer."""

    def __init__(self, library, prefix, pointer):
        self.library, self.prefix, self.pointer = library, prefix, pointer

    def __getattr__(self, name):
        function = getattr(self.library, self.prefix + name)
        return lambda *arguments: function(self.pointer, *arguments)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.Delete()


class Session(Handle):
    """An interpreter, whose model and options are deleted as soon as it exists. `pointer` is None if it was refused.

    `model` is a path, bytes or a builder's model. Each keyword calls a function of the options: SetNumThreads=[2].
    """

    def __init__(self, library, model, **settings):
        self.messages = Messages()
        if isinstance(model, Path):
            loaded = library.ModelCreateFromFile(bytes(model))
        else:
            self.content = model if isinstance(model, bytes) else model.to_bytes()
            loaded = library.ModelCreate(self.content, len(self.content))
        assert loaded
        with Handle(library, "InterpreterOptions", library.InterpreterOptionsCreate()) as options:
            options.SetErrorReporter(self.messages.callback, None)
            for name, arguments in settings.items():
                getattr(options, name)(*arguments)
            super().__init__(library, "Interpreter", library.InterpreterCreate(loaded, options.pointer))
        library.ModelDelete(loaded)

    def inputs(self):
        return [self.GetInputTensor(k) for k in range(self.GetInputTensorCount())]

    def outputs(self):
        return [self.GetOutputTensor(k) for k in range(self.GetOutputTensorCount())]

    def describe(self):
        return [describe(tensor) for tensor in self.inputs() + self.outputs()]

    def resize(self, *shapes):
        for k, shape in enumerate(shapes):
            assert self.ResizeInputTensor(k, *sizes(*shape)) == OK, self.messages
        assert self.AllocateTensors() == OK, self.messages

    def run(self, *arrays):
        for tensor, values in zip(self.inputs(), arrays, strict=True):
            assert self.library.TensorCopyFromBuffer(tensor, values.tobytes(), values.nbytes) == OK, self.messages
        assert self.Invoke() == OK, self.messages
        return [view(tensor).copy() for tensor in self.outputs()]

    def runner(self, key):
        return Handle(self.library, "SignatureRunner", self.GetSignatureRunner(key))
