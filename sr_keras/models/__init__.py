"""The built-in networks, each in its own folder. Importing this lets Keras's own loader open their files."""

from sr_keras import metrics  # noqa: F401 - a compiled model's file may name them.
from sr_keras.models.cwsr import CWSR
from sr_keras.models.mamnet import MAMNet
from sr_keras.models.network import Network

NETWORKS: dict[str, type[Network]] = {"mamnet": MAMNet, "cwsr": CWSR}

__all__ = ["CWSR", "NETWORKS", "MAMNet", "Network"]
