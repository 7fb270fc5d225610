import com.google.ai.edge.litert.CompiledModel

/** Runs a fixed-size float file: `--quantize none`, `float16` or `dynamic`. It serves one thread at a time. */
class Upscaler(private val model: CompiledModel, tileHeight: Int, tileWidth: Int, scale: Int) : AutoCloseable {
    private val inputs = model.createInputBuffers()
    private val outputs = model.createOutputBuffers()
    private val tiler = Tiler(tileHeight, tileWidth, scale, ::enlargeTile)

    /** Packed RGB in, packed RGB out. */
    fun enlarge(image: ByteArray, height: Int, width: Int): ByteArray = tiler.enlarge(image, height, width)

    private fun enlargeTile(tile: ByteArray): ByteArray {
        inputs[0].writeFloat(FloatArray(tile.size) { tile[it].toUByte().toFloat() })
        model.run(inputs, outputs)
        val levels = outputs[0].readFloat()
        return ByteArray(levels.size) { (levels[it] + 0.5f).toInt().toByte() }
    }

    override fun close() {
        (inputs + outputs).forEach { it.close() }
        model.close()
    }
}
