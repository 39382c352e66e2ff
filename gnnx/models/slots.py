"""The places in a plan that a checkpoint's modules must fill, and whether a module fits one."""

from dataclasses import dataclass

from gnnx.models.modules import Arrays, Module
from gnnx.models.plan import Block, Plan, Shapes, norm_shapes


@dataclass(frozen=True)
class Slot:
    """A block's layer or, with `is_norm`, its batch norm. `pooled` says that it comes after the pool."""

    block: Block
    pooled: bool
    is_norm: bool = False

    @property
    def kind(self) -> str:
        return "norm" if self.is_norm else self.block.kind

    @property
    def name(self) -> str:
        return self.block.norm_name if self.is_norm else self.block.name

    @property
    def prefix(self) -> str | None:
        return self.block.norm_prefix if self.is_norm else self.block.prefix

    @property
    def label(self) -> str:
        return f"{self.block.label} norm" if self.is_norm else self.block.label

    @property
    def need(self) -> str:
        block = self.block
        return f"a batch norm {block.width}" if self.is_norm else f"a {block.kind} {block.inputs}→{block.width}"

    def misfit(self, module: Module) -> str | None:
        """Why the module cannot fill this place, or None if it can."""
        if self.kind not in module.readings:
            return "it is of another kind"
        arrays, block = module.readings[self.kind], self.block
        if self.is_norm:
            return _norm_misfit(arrays, block.width)
        optional = {"nn.0.bias"} if 1 in module.inner else set()
        optional |= {"nn.3.bias"} if 2 in module.inner or block.norm else set()
        return self._width_misfit(module) or _shape_misfit(arrays, block.shapes, optional) or self._inner_misfit(module)

    def weights(self, module: Module) -> Arrays:
        """The module's tensors under the names that gnnx gives them."""
        parts = [(self.name, module.readings[self.kind])]
        parts += [(self.block.inner_norm(place)[0], norm.readings["norm"]) for place, norm in module.inner.items()]
        return {f"{name}.{key}": array for name, arrays in parts for key, array in arrays.items()}

    def _width_misfit(self, module: Module) -> str | None:
        (inputs, width), block = module.widths(self.kind), self.block
        if block.label == "output" and inputs == block.inputs and width != block.width:
            hint = "; for a single logit, set model.output to {units: 1}" if (width, block.width) == (1, 2) else ""
            return f"it gives {width} logits, not {block.width}{hint}"
        if inputs != block.inputs and width == block.width:
            first = block.name in ("convs.0", "node_lins.0")
            source = "the dataset's node features have" if first else "the layers before it give"
            return f"it takes {inputs} columns, and {source} {block.inputs}"
        if block.kind == "gat" and (heads := module.readings["gat"]["att_src"].shape[1]) != block.heads:
            return f"it has {heads} heads of width {width // max(heads, 1)}"
        return None

    def _inner_misfit(self, module: Module) -> str | None:
        for place, norm in module.inner.items():
            if trouble := norm.trouble or _norm_misfit(norm.readings["norm"], self.block.inner_norm(place)[1]):
                return trouble
        if self.block.mlp_norm == bool(module.inner):
            return None
        return "its MLP has a batch norm; add `mlp_norm: batch`" if module.inner else "its MLP has no batch norm"


def slots_of(plan: Plan) -> list[Slot]:
    """In order, with each batch norm straight after its layer."""
    return [
        Slot(block, pooled, is_norm)
        for pooled, blocks in ((False, plan.body), (True, plan.head))
        for block in blocks
        for is_norm in (False, True)[: 1 + block.norm]
    ]


def _norm_misfit(arrays: Arrays, width: int) -> str | None:
    optional = set() if arrays.keys() & {"weight", "bias"} else {"weight", "bias"}
    negative = "its running_var is negative" if (arrays["running_var"] < 0).any() else None
    if ("weight" in arrays) != ("bias" in arrays):
        return "it has only one of weight and bias"
    return _shape_misfit(arrays, norm_shapes(width), optional) or negative


def _shape_misfit(arrays: Arrays, shapes: Shapes, optional: set[str]) -> str | None:
    for name, shape in shapes.items():
        if name in arrays and arrays[name].shape != shape:
            return f"its {name} has the shape {list(arrays[name].shape)}, not {list(shape)}"
    if shapes.keys() - arrays.keys() - optional:
        return "it has no bias; add `bias: false`"
    return "it has a bias; remove `bias: false`" if arrays.keys() - shapes.keys() else None
