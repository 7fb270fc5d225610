"""CMYK to sRGB."""

import pyvips


def to_srgb(image: pyvips.Image) -> pyvips.Image:
    """Through the image's own profile. Without one, through a press profile, unless it was never meant for print.

    Programs that convert by plain arithmetic leave at least one ink at zero in every pixel. A separation for a
    press does not, and each looks wrong when it is read as the other.
    """
    has_profile = image.get_typeof("icc-profile-data")
    if not has_profile:
        image = image.copy_memory()  # It is gone through twice, and a file is decoded only once.
    peak, inks = 65535 if image.format == "ushort" else 255, image.bandsplit()[:4]
    if has_profile or inks[0].bandrank(inks[1:], index=0).avg() > peak / 200:
        return image.icc_transform("srgb", embedded=True, input_profile="cmyk", depth=peak.bit_length())
    rgb = ((peak - image[:3]) * (peak - inks[3]) / peak + 0.5).cast(image.format)
    rgb = rgb.bandjoin(image[4:]) if image.bands > 4 else rgb
    return rgb.copy(interpretation="srgb" if peak == 255 else "rgb16")
