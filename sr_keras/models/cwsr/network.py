"""CWSR's graph, and how it trains with the paper's loss."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import keras

from sr_keras import layers
from sr_keras.architectures import SCALES
from sr_keras.errors import check_choice, check_range
from sr_keras.layers.base import Float32Layer, Shape, Tensor, register
from sr_keras.layers.margin import MAX_MARGIN, with_margin, without_margin
from sr_keras.losses import DualConstrainedLoss
from sr_keras.models.cwsr.recipe import CWSRRecipe
from sr_keras.models.network import Network

if TYPE_CHECKING:
    from sr_keras.graph.layer_graph import LayerGraph

WIDTHS = (160, 256, 256, 256)


@register
class ShallowOutput(Float32Layer):
    """Returns the final image, and notes the shallow one that came with it.

    Keras gives a loss only the model's output, and the paper's loss needs both.
    """

    reach = 0

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.latest = _Outputs()

    def call(self, image: Tensor, shallow: Tensor) -> Tensor:
        if self.latest.wanted:
            self.latest.pair = (image, shallow)
        return image

    def compute_output_shape(self, image_shape: Shape, shallow_shape: Shape) -> Shape:
        return image_shape


class _Outputs:
    wanted = False
    pair: tuple[Tensor, Tensor] = (None, None)


@register
class CWSR(Network):
    """CWSR: RGB in 0-255, `(b, h, w, 3)` in, `scale` times larger out. Untrained, it is bicubic.

    Compiled without a loss, it trains with the paper's dual-constrained loss and logs the four terms.

    Args:
        scale: 2, 3 or 4, or 1 for input that is enlarged already. No weight depends on it.
        levels: Wavelet levels, 1 to 4. The paper's model has 3.
        soca, non_local: Switch the modules. Neither gives the paper's WCN, and `soca` alone WCN+SOCA.
        trained_scales: The scales that the weights serve, if there are more than `scale`.
        margin: Mirrors the input's edges by this many pixels, and crops them off the output. The paper has none.
        dtype: A Keras dtype policy; by default the global one.
    """

    recipe_class = CWSRRecipe

    def __init__(
        self,
        scale: int = 4,
        *,
        levels: int = 3,
        soca: bool = True,
        non_local: bool = True,
        trained_scales: Sequence[int] = (),
        margin: int = 0,
        dtype: str | None = None,
        name: str = "cwsr",
    ) -> None:
        check_choice("scale", scale, (1, *SCALES))
        check_choice("levels", levels, (1, 2, 3, 4))
        check_range("margin", margin, 0, MAX_MARGIN)

        def unit(features: Tensor, level: int, index: int, width: int | None = None) -> Tensor:
            name, width = f"cnn{level}{index}", width or WIDTHS[level - 1]
            features = keras.layers.Conv2D(
                width,
                3,
                padding="same",
                use_bias=False,
                kernel_initializer="he_normal",
                dtype=dtype,
                name=name,
            )(features)
            norm = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, dtype=dtype, name=f"{name}_norm")
            return keras.layers.ReLU(dtype=dtype, name=f"{name}_relu")(norm(features))

        def correct(image: Tensor, features: Tensor, name: str) -> Tensor:
            """Adding bands to the input's and inverting is the same as adding their inverse to the input."""
            conv = keras.layers.Conv2D(4, 3, padding="same", kernel_initializer="zeros", dtype=dtype, name=name)
            correction = layers.HaarIDWT(dtype="float32", name=f"{name}_idwt")(conv(features))
            return without_margin(
                layers.AddLuma(name=f"{name}_image")(image, correction), margin * scale, f"{name}_crop"
            )

        low_res = keras.Input((None, None, 3), dtype="float32", name="low_res")
        enlarged = layers.BicubicEnlarge(scale, name="bicubic")(with_margin(low_res, margin))
        features, skips = layers.PaddedLuma(2**levels, name="luma")(enlarged), {}
        for level in range(1, levels + 1):
            features = layers.HaarDWT(dtype=dtype if level > 1 else "float32", name=f"dwt{level}")(features)
            for index in (1, 2, 3, 4):
                features = unit(features, level, index)
            if soca:
                pooled = layers.CovariancePooling(name=f"covariance{level}")(features)
                features = layers.SOCA(dtype=dtype, name=f"soca{level}")(features, pooled)
            skips[level] = features
        for level in range(levels, 0, -1):
            features = unit(features, level, 5)
            if level < levels:
                features = keras.layers.Add(dtype=dtype, name=f"skip{level}")([features, skips[level]])
            features = unit(unit(features, level, 6), level, 7)
            if level > 1:
                features = unit(features, level, 8, 4 * WIDTHS[level - 2])
                features = layers.HaarIDWT(dtype=dtype, name=f"idwt{level}")(features)
        if non_local:
            features = layers.NonLocal(dtype=dtype, name="non_local")(features)
        deep, shallow = correct(enlarged, features, "cnn18"), correct(enlarged, skips[1], "shallow")
        high_res = ShallowOutput(name="high_res")(deep, shallow)

        arguments: dict[str, Any] = {"scale": scale, "levels": levels, "soca": soca, "non_local": non_local}
        arguments |= {"trained_scales": tuple(trained_scales), "margin": margin}
        super().__init__(low_res, high_res, arguments, name=name, dtype=dtype)
        self._use_own_loss(False)

    @property
    def scales(self) -> tuple[int, ...]:
        return self.arguments["trained_scales"] or (self.scale,)

    def simplify(self, graph: "LayerGraph") -> "LayerGraph":
        return graph.ending_at(graph.steps["high_res"].sources[0])

    @staticmethod
    def rewrite_for_any_size(graph: "LayerGraph") -> "LayerGraph":
        from sr_keras.models.cwsr.export import loop_attention

        return loop_attention(graph)

    @staticmethod
    def rewrite_for_full_int8(graph: "LayerGraph") -> "LayerGraph":
        from sr_keras.models.cwsr.export import refuse_full_int8

        refuse_full_int8(graph)
        return graph

    def _use_own_loss(self, use: bool) -> None:
        self._own_loss = DualConstrainedLoss() if use else None
        self.get_layer("high_res").latest.wanted = use
        # No other loss reaches the shallow output. The layer's own flag is left to the user.
        shallow = self.get_layer("shallow")
        for weight in shallow.weights:
            weight.trainable = use and shallow.trainable

    def compile(self, optimizer: Any = "adam", loss: Any = None, **kwargs: Any) -> None:
        self._use_own_loss(loss is None)
        super().compile(optimizer=optimizer, loss=loss, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves this to a model that has its own `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    @property
    def metrics(self) -> list[keras.Metric]:
        return super().metrics + (self._own_loss.trackers if self._own_loss else [])

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        if self._own_loss is None:
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        loss = self._own_loss(y, self._shallow_image(x, y_pred, training), y_pred, sample_weight)
        if self.losses:  # Regularisers and `add_loss` terms, which Keras sums.
            loss += super().compute_loss(x, y, y_pred, sample_weight, training)
        return loss

    def _shallow_image(self, low_res: Tensor, high_res: Tensor, training: bool) -> Tensor:
        """The shallow image of the pass that gave `high_res`, or of a new pass if that was not the latest."""
        latest = self.get_layer("high_res").latest
        image, shallow = latest.pair
        if image is not high_res:
            self(low_res, training=training)
            _, shallow = latest.pair
        return shallow
