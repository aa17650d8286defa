"""The colours that a player shows, where FFmpeg's scaler alone gives others or none.

Tags have the numbers of ITU-T H.273.
"""

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from vidcap.video.source import flattened

Pixels = NDArray[np.float32]  # (height, width, 3)
# swscale's default shortcuts tint the picture, and differ between processors.
EXACT = (
    Interpolation.BICUBIC
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.BITEXACT
)
_BT709, _UNTAGGED, YCGCO, _BT2020 = 1, 2, 8, 9  # Matrices; 1 and 9 also primaries.
_SCALER_KNOWS = {0, 1, 2, 4, 5, 6, 7, 9}
_UNSUPPORTED = {11: "SMPTE 2085", 14: "ICtCp", 15: "IPT-C2", 16: "YCgCo-Re", 17: "YCgCo-Ro"}
_PQ, _HLG = 16, 18  # Transfer functions.
_WHITE = 203  # Nits of a white sheet in HDR (ITU-R BT.2408).
_KNEE = 0.7  # Of white. Brighter light is squeezed into the rest of the range.
_FROM_YCGCO = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], np.float32)
_FROM_BT2020 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def correction(frame: av.VideoFrame) -> str | None:
    """What the frame needs beyond scaling, if anything."""
    if frame.color_trc in (_PQ, _HLG):
        return "hdr"
    if frame.format.is_rgb or frame.format.has_palette or len(frame.format.components) < 3:
        return None
    if frame.colorspace not in _SCALER_KNOWS:
        return "colour-matrix"
    return "untagged-hd" if frame.colorspace == _UNTAGGED and _is_hd(frame) else None


def retag(frame: av.VideoFrame) -> av.VideoFrame:
    """Give the frame the matrix that players assume, if it has none or an alias of one."""
    if needed := correction(frame):
        if name := _UNSUPPORTED.get(frame.colorspace):
            raise ValueError(f"its colours are coded as {name}, which is not supported")
        if frame.colorspace in (_SCALER_KNOWS | {YCGCO}) - {_UNTAGGED}:
            return frame
        if needed == "hdr" or frame.colorspace == 10 or frame.color_primaries == _BT2020:
            frame.colorspace = _BT2020  # Its constant-luminance form, 10, is near enough.
        elif _is_hd(frame) or frame.color_primaries == _BT709:
            frame.colorspace = _BT709
        else:
            frame.colorspace = _UNTAGGED
    return frame


def has_alpha(frame: av.VideoFrame) -> bool:
    return frame.format.has_palette or any(part.is_alpha for part in frame.format.components)


def _is_plainly_opaque(frame: av.VideoFrame) -> bool:
    """Masters often have an alpha plane that they don't use, and converting them is slow."""
    if len(frame.planes) < 4:
        return False
    plane, bits = frame.planes[3], frame.format.components[3].bits
    rows = np.frombuffer(memoryview(plane), f"u{(bits + 7) // 8}").reshape(plane.height, -1)
    return bool(rows[:, : plane.width].min() == 2**bits - 1)


def over_white(frame: av.VideoFrame, spare_empty: bool = False) -> av.VideoFrame:
    """The frame itself, unless it has transparent parts that hide another colour than white."""
    if not has_alpha(frame) or _is_plainly_opaque(frame):
        return frame
    rgba = frame.to_ndarray(format="rgba", interpolation=EXACT, threads=1).astype(np.uint8)
    if rgba[..., 3].min() == 255 or (spare_empty and not rgba[..., 3].any()):
        return frame
    if np.array_equal(rgb := flattened(rgba), rgba[..., :3]):
        return frame
    flat = av.VideoFrame.from_ndarray(rgb, "rgb24")
    flat.color_trc, flat.color_primaries = frame.color_trc, frame.color_primaries
    return flat


def _is_hd(frame: av.VideoFrame) -> bool:
    short, long = sorted((frame.width, frame.height))
    return long >= 1280 or short > 576


def for_scaler(
    frame: av.VideoFrame, width: int, height: int, scaler: VideoReformatter
) -> av.VideoFrame:
    """The frame itself or, if it is HDR or YCgCo, a copy at this size in plain RGB."""
    needed = correction(frame)
    if needed and frame.colorspace == YCGCO:
        same = Colorspace.ITU601  # With one matrix on both sides, the planes are only scaled.
        planes = scaler.reformat(
            frame, width, height, "yuv444p16le", same, same, EXACT, None, ColorRange.JPEG, threads=1
        )
        rgb = (_unit(planes) - np.array([0, 0.5, 0.5], np.float32)) @ _FROM_YCGCO.T
    elif needed == "hdr":
        rgb = _unit(
            scaler.reformat(frame, width, height, "rgb48le", interpolation=EXACT, threads=1)
        )
    else:
        return frame
    if needed == "hdr":
        rgb = _tone_mapped(rgb.clip(0, 1), frame)
    return av.VideoFrame.from_ndarray((255 * rgb.clip(0, 1)).round().astype(np.uint8), "rgb24")


def _unit(frame: av.VideoFrame) -> Pixels:
    return frame.to_ndarray(channel_last=True).astype(np.float32) / np.float32(65535)


def _tone_mapped(signal: Pixels, frame: av.VideoFrame) -> Pixels:
    """By ITU-R BT.2100. swscale can do this too, but takes 3 s a video to fill its tables."""
    if frame.color_trc == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** 6.277395
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        luminance = scene @ np.array([0.2627, 0.678, 0.0593], np.float32)
        nits = 1000 * scene * luminance[..., None] ** 0.2
    if frame.color_primaries != _BT709:
        nits = (nits @ _FROM_BT2020.T).clip(0)
    light = nits / _WHITE
    peak = light.max(-1, keepdims=True).clip(_KNEE)  # Channels shrink together, to keep the hue.
    squeezed = 1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)
    mapped: Pixels = (light * squeezed / peak) ** (1 / 2.4)
    return mapped
