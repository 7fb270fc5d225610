"""Image files and pixel arrays. Upscaling, training and evaluation all read through here."""

from sr_keras.images.channels import as_rgb8
from sr_keras.images.finding import find_images
from sr_keras.images.picture import Picture
from sr_keras.images.reading import MAX_PIXELS, read
from sr_keras.images.writing import write

__all__ = ["MAX_PIXELS", "Picture", "as_rgb8", "find_images", "read", "write"]
