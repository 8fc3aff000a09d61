"""Whether the shipped model is a better start than ImageNet, on your own panoramics."""

from ..common.study import study

study.variants = {
    "From ImageNet": dict(config="fast/panoramic"),
    "From the shipped model": dict(config="fast/finetune"),
}
