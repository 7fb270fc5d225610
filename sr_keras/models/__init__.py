"""MAMNet and CWSR. Importing this package lets Keras's own loader open their `.keras` files."""

from sr_keras.models.cwsr import CWSR
from sr_keras.models.mamnet import MAMNet
from sr_keras.models.network import Network

NETWORKS: dict[str, type[Network]] = {"mamnet": MAMNet, "cwsr": CWSR}

__all__ = ["CWSR", "NETWORKS", "MAMNet", "Network"]
