"""Other networks that users would pick, in PyTorch, from their papers. Their weights are arbitrary."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers import conv, upsampler


class EDSR(nn.Module):
    """The baseline model of Lim et al. (arXiv 1707.02921): 16 residual blocks of 64 channels."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.head = conv(3, 64)
        self.blocks = nn.ModuleList(nn.Sequential(conv(64, 64), nn.ReLU(True), conv(64, 64)) for _ in range(16))
        self.body = conv(64, 64)
        self.tail = nn.Sequential(*upsampler(scale), conv(64, 3))

    def forward(self, image: Tensor) -> Tensor:
        features = shallow = self.head(image - 110)
        for block in self.blocks:
            features = features + block(features)
        return self.tail(self.body(features) + shallow) + 110


class SpatialAttention(nn.Module):
    """RLFN's gate: a map of 16 channels, found at a sixth of the resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow, self.direct, self.widen = conv(width, 16, 1), conv(16, 16, 1), conv(16, width, 1)
        self.coarse = nn.Sequential(nn.Conv2d(16, 16, 3, stride=2), nn.MaxPool2d(7, 3), conv(16, 16))

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.narrow(features)
        context = functional.interpolate(self.coarse(narrow), features.shape[2:], mode="bilinear")
        return features * torch.sigmoid(self.widen(context + self.direct(narrow)))


class LocalFeatureBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(*(part for _ in range(3) for part in (conv(width, width), nn.LeakyReLU(0.05, True))))
        self.gate = nn.Sequential(conv(width, width, 1), SpatialAttention(width))

    def forward(self, features: Tensor) -> Tensor:
        return self.gate(features + self.convs(features))


class RLFN(nn.Module):
    """Kong et al. (arXiv 2205.07514): six blocks of 52 channels."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.head = conv(3, 52)
        self.body = nn.Sequential(*(LocalFeatureBlock(52) for _ in range(6)), conv(52, 52))
        self.tail = nn.Sequential(conv(52, 3 * scale**2), nn.PixelShuffle(scale))

    def forward(self, image: Tensor) -> Tensor:
        shallow = self.head(image)
        return self.tail(self.body(shallow) + shallow)


class RealESRGANSmall(nn.Module):
    """realesr-general-x4v3: 34 convolutions with PReLU between them, and a nearest-neighbour skip."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        hidden = [part for inputs in (3, *[64] * 32) for part in (conv(inputs, 64), nn.PReLU(64))]
        self.body = nn.Sequential(*hidden, conv(64, 3 * scale**2), nn.PixelShuffle(scale))

    def forward(self, image: Tensor) -> Tensor:
        return self.body(image) + functional.interpolate(image, scale_factor=self.scale)
