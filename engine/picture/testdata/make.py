"""Writes the files of this folder with Pillow, and prints the hashes for TestResizeEqualsPillow.

Upright, each file is 96 x 64 pixels: red and green above, blue and white below.
"""
import hashlib

from PIL import Image

T = Image.Transpose
card = Image.new("RGB", (96, 64), "white")
for box, colour in ((0, 0, 48, 32), (255, 0, 0)), ((48, 0, 96, 32), (0, 255, 0)), ((0, 32, 48, 64), (0, 0, 255)):
    card.paste(colour, box)
clear = card.convert("RGBA")
clear.paste((20, 0, 90, 0), (48, 32, 96, 64))  # a colour that must not show
later = [Image.new("RGBA", card.size, "black")]


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


card.save("plain.jpg")
card.save("progressive.jpg", progressive=True)
card.convert("CMYK").save("cmyk.jpg")
card.save("lossy.webp", quality=95)
card.quantize().save("palette.bmp")
card.quantize().save("palette.png")
card.save("lzw.tiff", compression="tiff_lzw")
card.save("packbits.tiff", compression="packbits")
clear.save("clear.png")
clear.save("clear-lossless.webp", lossless=True, exact=True)
clear.save("clear-lossy.webp", quality=95)
clear.save("clear.tiff", compression="tiff_adobe_deflate")
for name in "animated.gif", "animated.webp", "animated.png":
    clear.save(name, save_all=True, append_images=later, quality=95)
undo = T.FLIP_LEFT_RIGHT, T.ROTATE_180, T.FLIP_TOP_BOTTOM, T.TRANSPOSE, T.ROTATE_90, T.TRANSVERSE, T.ROTATE_270
for orientation, way in enumerate(undo, 2):
    card.transpose(way).save(f"turned-{orientation}.jpg", exif=tagged(orientation))
for kind, options in ("png", {}), ("webp", {"lossless": True}), ("tiff", {"compression": "tiff_lzw"}):
    card.transpose(T.ROTATE_90).save(f"turned-6.{kind}", exif=tagged(6), **options)

noise = Image.frombytes("RGB", (37, 23), bytes(i * i % 251 for i in range(37 * 23 * 3)))
for way in Image.Resampling.BICUBIC, Image.Resampling.LANCZOS:
    for size in (100, 50), (9, 5), (37, 64):
        print(way.name, size, hashlib.sha256(noise.resize(size, way).convert("RGBA").tobytes()).hexdigest()[:16])
