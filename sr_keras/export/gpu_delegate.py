"""What LiteRT's GPU delegate accepts, from its parser (delegates/gpu/common/model_builder.cc, August 2026)."""

from sr_keras.telemetry import import_silently

schema = import_silently("ai_edge_litert.schema_py_generated")
flatbuffer_utils = import_silently("ai_edge_litert.tools.flatbuffer_utils")

_ACCEPTED = """
    ABS ADD ADD_N AVERAGE_POOL_2D BATCH_MATMUL CAST CONCATENATION CONV_2D COS CUMSUM DENSIFY DEPTH_TO_SPACE
    DEPTHWISE_CONV_2D DEQUANTIZE DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD FULLY_CONNECTED GATHER GELU GREATER
    GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGISTIC LSTM MAX_POOL_2D MAXIMUM MEAN
    MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL ONE_HOT PACK PAD PADV2 POW PRELU QUANTIZE REDUCE_MAX REDUCE_MIN
    REDUCE_PROD RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT
    SELECT_V2 SIGN SIN SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE STRIDED_SLICE SUB
    SUM TANH TILE TRANSPOSE TRANSPOSE_CONV UNPACK
"""


def rejects(content: bytes) -> list[str]:
    """The operations that the delegate would leave to the CPU, and anything else that would stop it."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    found = sorted({names[code.builtinCode] for code in model.operatorCodes} - set(_ACCEPTED.split()))
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors]
    if any(tensor.shapeSignature is not None and -1 in tensor.shapeSignature for tensor in tensors):
        found.append("dynamic shapes (export with --input-size)")
    if any(tensor.shape is not None and len(tensor.shape) > 4 for tensor in tensors):
        found.append("tensors of rank above 4")
    return found
