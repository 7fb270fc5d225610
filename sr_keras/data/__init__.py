"""From sets of images to training patches."""
