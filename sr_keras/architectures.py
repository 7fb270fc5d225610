"""The networks' options as plain data, so that the command line can list them without loading Keras."""

from typing import NamedTuple

SCALES = (2, 3, 4)
PRECISIONS = ("float32", "bfloat16", "float16")
STATISTICS = ("standardized", "variance", "mean", "max", "power", "mean+max")


class Gate(NamedTuple):
    """What a MAMNet block sums before its sigmoid."""

    csi: bool = False
    icd: bool = False
    spatial: str | None = None
    statistic: str = "standardized"


# The comparisons in the MAMNet paper's Tables 1, 2 and 3. Each replaces the whole gate.
VARIANTS = {
    "csi-max": Gate(csi=True, statistic="max"),
    "csi-mean": Gate(csi=True, statistic="mean"),
    "csi-variance": Gate(csi=True, statistic="variance"),
    "csi-power": Gate(csi=True, statistic="power"),
    "csi-standardized": Gate(csi=True),
    "cbam-channel": Gate(icd=True, statistic="mean+max"),
    "rcab": Gate(icd=True, statistic="mean"),
    "icd-variance": Gate(icd=True, statistic="variance"),
    "icd-standardized": Gate(icd=True),
    "cbam-spatial": Gate(spatial="cbam"),
    "csar": Gate(spatial="csar"),
}
