"""Image files and pixel arrays. Upscaling, training and evaluation all read through here."""

from sr_keras.images.channels import as_rgb8
from sr_keras.images.finding import find_images
from sr_keras.images.picture import Picture
from sr_keras.images.reading import MAX_PIXELS, read
from sr_keras.images.writing import check_writable, write

__all__ = ["MAX_PIXELS", "Picture", "as_rgb8", "check_writable", "find_images", "read", "write"]
