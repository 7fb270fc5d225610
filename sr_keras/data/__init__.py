"""From sets of images to training patches. This file imports nothing, so the command line can read it at once."""

DEGRADATIONS = ("bicubic", "photo", "rough")
MAX_SCALE = 8
