"""The layers in float64 NumPy, written from the papers' formulas for one `(h, w, c)` image."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def conv(x, kernel, bias=0):
    reach = len(kernel) // 2
    padded = np.pad(x, [(reach, reach), (reach, reach), (0, 0)])
    return bias + sum(
        padded[i : i + len(x), j : j + x.shape[1]] @ kernel[i, j] for i, j in np.ndindex(kernel.shape[:2])
    )


def depthwise(x, kernel, bias):
    return conv(x, kernel * np.eye(x.shape[2]), bias)


def standardize(v):
    return (v - v.mean()) / np.sqrt(v.var() + 1e-5)


def bottleneck(z, w1, b1, w2, b2):
    return np.maximum(z @ w1 + b1, 0) @ w2 + b2


def dwt(x):
    a, b, c, d = x[::2, ::2], x[::2, 1::2], x[1::2, ::2], x[1::2, 1::2]
    return np.concatenate([a + b + c + d, -a - b + c + d, -a + b - c + d, a - b - c + d], axis=2) / 2


def soca(x, weights):
    rows = x.reshape(-1, x.shape[2]) - x.mean(axis=(0, 1))
    covariance = rows.T @ rows / len(rows)
    trace, identity = np.trace(covariance) + 1e-6, np.eye(len(covariance))
    y, z = covariance / trace, identity
    for _ in range(5):
        t = (3 * identity - z @ y) / 2
        y, z = y @ t, t @ z
    return x * sigmoid(bottleneck((np.sqrt(trace) * y).mean(axis=0), *weights))


def non_local(x, weights, radius):
    q, k, v = np.split(conv(x, *weights[:2]), 3, axis=2)
    attended = np.zeros_like(v)
    for row, column in np.ndindex(x.shape[:2]):
        window = np.s_[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1]
        logits = k[window] @ q[row, column]
        odds = np.exp(logits - logits.max())
        attended[row, column] = np.tensordot(odds / odds.sum(), v[window])
    return x + conv(attended, *weights[2:])


def gate_logits(variant, x, weights):
    """What each of the MAMNet paper's gates puts into its sigmoid. `weights` gives a layer's by name."""
    pools = {"max": x.max((0, 1)), "mean": x.mean((0, 1)), "variance": x.var((0, 1)), "power": (x**2).mean((0, 1))}
    pools["standardized"] = z = standardize(pools["variance"])

    def icd(name):
        return bottleneck(pools[name], *weights("icd"))

    match variant and variant.split("-"):
        case None:
            return z + icd("standardized") + depthwise(x, *weights("csd"))
        case ["csi", name]:
            return pools[name]
        case ["icd", name]:
            return icd(name)
        case ["rcab"]:
            return icd("mean")
        case ["cbam", "channel"]:
            return icd("mean") + icd("max")
        case ["cbam", "spatial"]:
            return conv(np.stack([x.mean(2), x.max(2)], axis=2), *weights("cbam"))
        case ["csar"]:
            return conv(np.maximum(conv(x, *weights("csar1")), 0), *weights("csar2"))


def ssim(a, b):
    taps = np.exp(-(np.arange(-5, 6) ** 2) / 4.5)
    window = np.outer(taps, taps) / taps.sum() ** 2

    def mean(x):
        return np.tensordot(np.lib.stride_tricks.sliding_window_view(x, (11, 11)), window)

    ma, mb = mean(a), mean(b)
    top = (2 * ma * mb + 2.55**2) * (2 * (mean(a * b) - ma * mb) + 7.65**2)
    return (top / ((ma**2 + mb**2 + 2.55**2) * (mean(a * a) - ma**2 + mean(b * b) - mb**2 + 7.65**2))).mean()
