"""Cuts a graph at each pooling over the whole image, so that tiles can share its statistic."""

import math
from fractions import Fraction

from sr_keras import layers
from sr_keras.graph.contract import Contract
from sr_keras.graph.footprints import Footprint, first_unknown, footprint
from sr_keras.graph.layer_graph import LayerGraph, Step
from sr_keras.layers.base import IMAGE_CHANNELS
from sr_keras.tiling.plan import CORE, IMAGE, Plan, Stage

_FAR = 32  # Input pixels. A step that reaches this far starts a new stage, so that such reaches do not add up.
_ATTENTION_VALUES = 2500  # The logits, keys and values of `NonLocal`'s bands, for each of its positions.


def make_plan(graph: LayerGraph, contract: Contract) -> Plan:
    steps = graph.steps
    footprints = {name: own for name, step in steps.items() if (own := footprint(graph, step)) is not None}
    if any(isinstance(step.operation, layers.LocalVariancePooling) for step in steps.values()):
        pooling = "local"
    else:
        pooling = "global" if any(own.statistic for own in footprints.values()) else "none"
    plan = Plan(contract.scale, contract.multiple, max(map(_working_values, steps.values())), pooling)
    plan.unknown = first_unknown(graph)
    if plan.unknown:
        return plan

    plan.stages = _cut(graph, footprints)
    plan.zooms = {name: float(steps[name].zoom) for stage in plan.stages[:-1] for name in stage.outputs}
    plan.alignment = math.lcm(contract.multiple, *(step.zoom.denominator for step in steps.values()))
    reach = max(_reach(graph, footprints, stage) for stage in plan.stages)
    plan.halo = max(math.ceil(reach / plan.alignment), 1) * plan.alignment
    return plan


def _cut(graph: LayerGraph, footprints: dict[str, Footprint]) -> list[Stage]:
    steps = graph.steps
    ends: dict[str, dict[str, str]] = {}  # The step that ends each stage, with the statistics taken of it.
    for name, step in steps.items():
        own = footprints[name]
        source_zoom = steps[step.sources[0]].zoom if step.sources else 0
        if own.statistic:
            ends.setdefault(step.sources[0], {})[name] = own.statistic
        elif source_zoom and min(own.before, own.after) / source_zoom >= _FAR:
            ends.setdefault(step.sources[0], {})

    recomputed = _cheap_to_recompute(graph)
    stages, known = [], {IMAGE}
    for end, statistics in [*ends.items(), (graph.output, {})]:
        computed = graph.needed([end], known)
        inputs = sorted({end, *(source for name in computed for source in steps[name].sources)} & known)
        known |= {*statistics, *(name for name in computed if name not in recomputed)}
        read_later = {source for name in graph.needed([graph.output], known) for source in steps[name].sources}
        outputs = [name for name in computed if name == graph.output or (name in read_later and name in known)]
        stages.append(Stage([*inputs, CORE] if statistics else inputs, outputs, statistics, float(steps[end].zoom)))
    return stages


def _cheap_to_recompute(graph: LayerGraph) -> set[str]:
    """Values that cost less to compute in each stage than to carry: statistics, and the first steps from the image."""
    near_image = {IMAGE}
    for name, step in graph.steps.items():
        if all(source in near_image and graph.steps[source].channels <= IMAGE_CHANNELS for source in step.sources):
            near_image.add(name)
    return near_image | {name for name, step in graph.steps.items() if not step.zoom}


def _reach(graph: LayerGraph, footprints: dict[str, Footprint], stage: Stage) -> Fraction:
    """How many input pixels from a tile's edge the stage's results are spoiled by that edge."""
    steps = graph.steps
    results = [*stage.outputs, *(steps[name].sources[0] for name in stage.statistics)]
    names = [name for name in (*stage.inputs, *graph.needed(results, stage.inputs)) if name != CORE]
    from_start: dict[str, Fraction] = {}
    from_end: dict[str, Fraction] = {}
    for name in (name for name in names if steps[name].zoom):
        step, own = steps[name], footprints[name]
        start = Fraction(0)
        end = max(-step.padding / step.zoom, Fraction(0))  # What was cropped off is missing too.
        for source in (source for source in step.sources if name not in stage.inputs and steps[source].zoom):
            start = max(start, from_start[source] + own.before / steps[source].zoom)
            end = max(end, from_end[source] + own.after / steps[source].zoom)
        # A pixel that is partly spoiled is spoiled.
        from_start[name] = math.ceil(start * step.zoom) / step.zoom
        from_end[name] = math.ceil(end * step.zoom) / step.zoom
    return max((max(from_start[name], from_end[name]) for name in results), default=Fraction(0))


def _working_values(step: Step) -> float:
    """Measured: a runtime keeps up to about eight tensors the size of the largest."""
    attention = _ATTENTION_VALUES if isinstance(step.operation, layers.NonLocal) else 0
    return float(step.zoom**2 * (8 * step.channels + attention))
