"""A reconstruction of CWSR (Chen, Huang and Huang, 2022). docs/cwsr.md lists each reading that it takes."""

from sr_keras.models.cwsr.network import CWSR

cwsr = CWSR

__all__ = ["CWSR", "cwsr"]
