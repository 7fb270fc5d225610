/** Enlarges an image of any size through a file of one size, as `sr-keras upscale` does. Pixels are packed RGB. */
class Tiler(
    private val tileHeight: Int,
    private val tileWidth: Int,
    private val scale: Int,
    private val enlargeTile: (ByteArray) -> ByteArray,
) {
    /** A tile along one axis: it is read from `origin`, and only `start` until `stop` is kept. */
    private class Span(val origin: Int, val start: Int, val stop: Int)

    private val overlap = minOf(8, minOf(tileHeight, tileWidth) / 4)

    fun enlarge(image: ByteArray, height: Int, width: Int): ByteArray {
        val large = ByteArray(height * scale * width * scale * 3)
        val tile = ByteArray(tileHeight * tileWidth * 3)
        for (down in spans(height, tileHeight)) for (across in spans(width, tileWidth)) {
            for (y in 0 until tileHeight) for (x in 0 until tileWidth) {
                val pixel = mirrored(down.origin + y, height) * width + mirrored(across.origin + x, width)
                image.copyInto(tile, (y * tileWidth + x) * 3, pixel * 3, pixel * 3 + 3)
            }
            val result = enlargeTile(tile)
            val rowBytes = (across.stop - across.start) * scale * 3
            for (y in down.start * scale until down.stop * scale) {
                val from = ((y - down.origin * scale) * tileWidth + across.start - across.origin) * scale * 3
                result.copyInto(large, (y * width + across.start) * scale * 3, from, from + rowBytes)
            }
        }
        return large
    }

    private fun spans(length: Int, side: Int): List<Span> = buildList {
        var start = 0
        while (start < length) {
            val origin = maxOf(minOf(start - overlap, length - side), 0)
            val stop = if (origin + side >= length) length else origin + side - overlap
            add(Span(origin, start, stop))
            start = stop
        }
    }

    /** An image smaller than a tile is mirrored out to it. */
    private fun mirrored(index: Int, length: Int): Int {
        val place = index % (2 * length)
        return if (place < length) place else 2 * length - 1 - place
    }
}
