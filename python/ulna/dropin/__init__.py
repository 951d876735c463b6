"""Makes ONNX Runtime's and LiteRT's names resolve to Ulna, in the whole process and in the libraries that it imports:

    import ulna.dropin                    # first in a script
    python -m ulna.dropin script.py       # or with no edit at all

The names are `onnxruntime`, `tflite_runtime`, `ai_edge_litert` and `tf.lite.Interpreter`.
"""

from ._children import extend_to_children
from ._finder import install

install()
extend_to_children()
