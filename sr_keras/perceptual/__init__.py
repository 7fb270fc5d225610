"""What is built on VGG16's features: the perceptual loss, a discriminator, and the LPIPS and DISTS metrics."""
