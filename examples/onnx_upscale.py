"""Enlarges an 8-bit image with onnxruntime and Pillow alone: `python onnx_upscale.py sr.onnx photo.jpg large.png`."""

import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model_path, source, target = sys.argv[1:]
session = onnxruntime.InferenceSession(model_path)
image = ImageOps.exif_transpose(Image.open(source))
if image.mode not in ("RGB", "L"):
    sys.exit(f"{source} is {image.mode}; this example takes 8-bit RGB and grey images.")
(large,) = session.run(None, {"image": np.asarray(image.convert("RGB"), np.float32)[None]})
result = Image.fromarray(large[0].round().astype(np.uint8)).convert(image.mode)
result.save(target, icc_profile=image.info.get("icc_profile"))
