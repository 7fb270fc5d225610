"""MAMNet (Kim et al., arXiv 1811.12043). docs/mamnet.md maps its equations to this folder."""

from sr_keras.models.mamnet.network import MAMNet

mamnet = MAMNet

__all__ = ["MAMNet", "mamnet"]
