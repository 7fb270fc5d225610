"""The papers' ablations: which networks they compare, and what they published."""

from typing import Any, NamedTuple

PUBLISHED_SETS = ("set5", "set14", "b100", "urban100", "manga109")


class Row(NamedTuple):
    network: dict[str, Any]
    published: tuple[float, ...] = ()  # PSNR on `PUBLISHED_SETS`.


class Study(NamedTuple):
    model: str
    scale: int
    rows: dict[str, Row]  # The first is the baseline.
    claim: str = ""


def _paths(*on: str) -> dict[str, bool]:
    return {path: path in on for path in ("csi", "icd", "csd")}


_BASELINE = {"baseline": Row(_paths(), (37.90, 33.58, 32.17, 32.13, 38.47))}
_CSI, _ICD = (37.95, 33.63, 32.17, 32.33, 38.73), (37.97, 33.66, 32.17, 32.32, 38.71)
_CSD, _ALL = (37.95, 33.59, 32.17, 32.13, 38.46), (37.99, 33.64, 32.19, 32.38, 38.80)


def _variants(published: dict[str, tuple[float, ...]]) -> dict[str, Row]:
    return _BASELINE | {name: Row({"variant": name}, scores) for name, scores in published.items()}


STUDIES = {
    "mamnet-table1": Study(
        "mamnet",
        2,
        _variants(
            {
                "csi-max": (37.94, 33.53, 32.16, 32.09, 38.44),
                "csi-mean": (37.96, 33.59, 32.07, 32.24, 38.65),
                "csi-variance": (37.93, 33.61, 32.17, 32.28, 38.64),
                "csi-power": (37.92, 33.59, 32.16, 32.20, 38.51),
                "csi-standardized": _CSI,
            }
        ),
    ),
    "mamnet-table2": Study(
        "mamnet",
        2,
        _variants(
            {
                "cbam-channel": (37.91, 33.51, 32.14, 32.14, 38.19),
                "rcab": (37.96, 33.58, 32.17, 32.24, 38.60),
                "icd-variance": (37.93, 33.55, 32.17, 32.26, 38.67),
                "icd-standardized": _ICD,
            }
        ),
    ),
    "mamnet-table3": Study(
        "mamnet",
        2,
        _variants({"cbam-spatial": (37.84, 33.52, 32.12, 31.93, 38.31), "csar": (37.91, 33.56, 32.14, 32.02, 38.33)})
        | {"csd": Row(_paths("csd"), _CSD)},
    ),
    "mamnet-table4": Study(
        "mamnet",
        2,
        _BASELINE
        | {
            "+".join(on): Row(_paths(*on), scores)
            for on, scores in {
                ("csi",): _CSI,
                ("icd",): _ICD,
                ("csd",): _CSD,
                ("csi", "icd"): (37.97, 33.71, 32.17, 32.34, 38.75),
                ("csi", "csd"): (37.97, 33.63, 32.18, 32.35, 38.72),
                ("icd", "csd"): (37.98, 33.64, 32.18, 32.34, 38.75),
                ("csi", "icd", "csd"): _ALL,
            }.items()
        },
    ),
    "mamnet-size": Study(
        "mamnet",
        2,
        {
            "R16C64": Row({"blocks": 16, "filters": 64}, _ALL),
            "R32C64": Row({"blocks": 32, "filters": 64}),
            "R64C64": Row({"blocks": 64, "filters": 64}, (38.10, 33.90, 32.30, 32.94, 39.15)),
            "R16C128": Row({"blocks": 16, "filters": 128}),
        },
        "a larger R or C is better",
    ),
    "cwsr-modules": Study(
        "cwsr",
        4,
        {"WCN": Row({"soca": False, "non_local": False}), "WCN+SOCA": Row({"non_local": False}), "CWSR": Row({})},
        "WCN < WCN+SOCA < CWSR",
    ),
    "cwsr-levels": Study(
        "cwsr",
        4,
        {f"CWSR-{levels}": Row({"levels": levels}) for levels in (1, 2, 3, 4)},
        "three levels clearly beat one or two, and a fourth adds almost nothing",
    ),
}
