"""The operators that choose among overlapping boxes."""

import numpy as np
from flatbuffers import flexbuffers
from operator_cases import APPROXIMATED, EPSILON, Case, Tolerance, dequantize, draws, integers, quantize
from oracle import run_litert
from tflite_builder import Model, quantization


@draws("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", accelerated=())
def non_max_suppression(c: Case) -> Tolerance:
    count, soft = c.randint(1, 40), c.operator.endswith("5")
    inputs = [c.input([count, 4], 0, 1), c.input([count], 0, 1), integers(c.randint(1, 20))]
    inputs += [c.operand([], 0.1, 0.7), c.operand([], 0, 0.6)]
    if soft:
        inputs.append(c.operand([], 0, c.choice([0, 1])))
    results = [c.graph.tensor(dtype=kind) for kind in ["int32", *["float32"] * soft, "int32"]]
    c.graph.operator(c.operator, inputs, results)
    c.graph.output(*results)
    # Each taken box multiplies a score by one exponential, and the engines may take those in either order.
    return APPROXIMATED


def post_process(model: Model, inputs, options: bytes) -> None:
    results = [model.main.tensor() for _ in range(4)]
    stored = np.frombuffer(options, np.uint8)
    model.main.operator("TFLite_Detection_PostProcess", inputs, results, custom=True, customOptions=stored)
    model.main.output(*results)


def detection_options(c: Case, classes: int) -> dict:
    options = {"num_classes": classes, "max_detections": c.randint(1, 12)}
    options |= {"max_classes_per_detection": c.choice([1, 1, 2, 3])}
    options |= {"nms_score_threshold": c.choice([-1, 0, 0.5, 0.9]), "nms_iou_threshold": c.uniform(0.1, 0.7)}
    options |= {f"{name}_scale": c.uniform(4, 10) for name in "yxhw"}
    if c.flag():
        options |= {"use_regular_nms": True} | ({"detections_per_class": c.randint(1, 4)} if c.flag() else {})
    return options


def clear_unwritten(results: list[np.ndarray], options) -> list[np.ndarray]:
    """LiteRT does not write the places that have no detection, and Ulna clears them."""
    each = 1 if "use_regular_nms" in options else options["max_classes_per_detection"]
    places = np.arange(results[1].size)
    for result in results[:3]:
        result[0, (places // each >= results[3][0]) | (places % each >= options["num_classes"])] = 0
    return results


@draws("TFLite_Detection_PostProcess", forms=("float32", "quint8", "qint8"), accelerated=())
def detection(c: Case) -> Tolerance:
    count, classes = c.randint(1, 40), c.randint(1, 5)
    options = detection_options(c, classes)
    shape = [1, count, classes + c.flag()]
    # Boxes may tie. The classes of one box do not, since LiteRT leaves their order to the C++ library.
    scores = np.float32([c.sample(range(-10, 50), shape[2]) for _ in range(count)]).reshape(shape) / 50
    # At other scales than a power of two, LiteRT's vector loop and its remainder round equal scores differently.
    q = quantization(2**-7, np.iinfo(c.dtype).min + c.randint(30, 100)) if c.quantized else None
    tensors = [c.stored([1, count, c.choice([4, 4, 6])], -4, 4), (quantize(scores, q, c.dtype) if q else scores, q)]
    tensors.append(c.stored([count, 4], 0.2, 0.8))
    stored = bytes(flexbuffers.Dumps(options))
    anchors = c.graph.constant(tensors[2][0], quantization=tensors[2][1])
    post_process(c.model, [c.feed(*tensors[0]), c.feed(*tensors[1]), anchors], stored)

    judged, inputs = c.model, c.inputs
    if c.form == "qint8":
        # LiteRT has no int8 form, so it gets the real numbers.
        judged = Model()
        *inputs, anchors = (dequantize(*tensor).astype(np.float32) for tensor in tensors)
        post_process(judged, [*(judged.main.input(x.shape) for x in inputs), anchors], stored)
    c.expected = clear_unwritten(run_litert(judged.to_bytes(), inputs, reference=False), options)
    # A corner is the difference of a centre and a half size, each below 2 and good to a few roundings.
    return Tolerance(0, 2 * 2 * 4 * EPSILON)
