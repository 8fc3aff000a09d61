"""Finding, loading, overriding and saving lazy configs."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import LazyConfig
from detectron2.utils.file_io import PathManager
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

import dental.configs
from dental.errors import DentalError, did_you_mean
from dental.files import write_text

SHIPPED = Path(dental.configs.__file__).parent
OPEN_KEYS = ("data.rename",)  # Settings whose keys are the user's own.
PathManager.set_logging(False)  # iopath's telemetry, which fails with a traceback.


def find_config(name: str | Path) -> Path:
    """A file, or a shipped config by a name such as `fast/panoramic` or `configs/fast/panoramic.py`."""
    if Path(name).is_file():
        return Path(name)
    shipped = {p.relative_to(SHIPPED).with_suffix("").as_posix(): p for p in SHIPPED.rglob("[!_]*.py")}
    short = Path(name).as_posix().removeprefix("configs/").removesuffix(".py")
    if short not in shipped:
        raise DentalError(f"{name}: no such config.{did_you_mean(short, shipped)}")
    return shipped[short]


def flattened(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key of plain nested data, with its value."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, value in children:
        yield f"{prefix}{key}", value
        yield from flattened(value, f"{prefix}{key}.")


def to_plain(cfg: DictConfig) -> Any:
    """The config as YAML-safe data, with each callable under its import path."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(child) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [plain(child) for child in value]
        return f"{value.__module__}.{value.__qualname__}" if callable(value) else value

    return plain(OmegaConf.to_container(cfg))


def parse_value(key: str, text: str, current: Any) -> Any:
    """Read an override as the kind of value it replaces. Paths stay text, whatever they hold."""
    if text in ("null", "None"):
        return None
    if isinstance(current, str) and not (current.startswith("${") or current == "auto"):
        return text
    try:
        listed = f"[{text[1:-1]}]" if text.startswith("(") and text.endswith(")") else text
        value = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={listed}"]))["value"]  # type: ignore
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise DentalError(f"{key}={text}: the value cannot be read.") from error
    for kind, wanted in ((bool, "true or false"), (int | float, "a number"), (list, "a list such as [1,2]")):
        if isinstance(current, kind) and not isinstance(value, kind):  # type: ignore[arg-type]
            raise DentalError(f"{key}={text}: the value must be {wanted}.")
    return value


def apply_overrides(cfg: DictConfig, overrides: Sequence[str]) -> None:
    """Apply `key=value` to existing keys only; `+key=value` adds a new one."""
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise DentalError(f"{override}: a setting is written key=value, as in train.epochs=10.")
        known = dict(flattened(to_plain(cfg)))
        if key not in known and not key.startswith(("+", *OPEN_KEYS)):
            raise DentalError(f"{key}: no such setting.{did_you_mean(key, known)}")
        OmegaConf.update(cfg, key.removeprefix("+"), parse_value(key, text, known.get(key)), merge=False)


def load_config(name: str | Path, overrides: Sequence[str] = ()) -> DictConfig:
    path = find_config(name)
    try:
        if path.suffix == ".py":
            cfg = LazyConfig.load(str(path))
        else:
            cfg = OmegaConf.create(yaml.safe_load(path.read_bytes()), flags={"allow_objects": True})
    except Exception as error:  # A config is the user's own code, and may raise anything.
        raise DentalError(f"{path}: not a usable config: {type(error).__name__}: {error}") from error
    apply_overrides(cfg, overrides)
    return cfg


def save_config(cfg: DictConfig, path: Path) -> None:
    # Unsorted, because the order of the augmentations matters.
    text = yaml.safe_dump(to_plain(cfg), sort_keys=False, default_flow_style=None, allow_unicode=True)
    write_text(path, text)


def changed_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """The innermost keys at which two plain configs differ."""
    a, b = ({k: v for k, v in flattened(cfg) if not isinstance(v, dict | list)} for cfg in (before, after))
    return sorted(key for key in a.keys() | b.keys() if a.get(key) != b.get(key))


def unused_folder(name: str) -> str:
    """`name`, or else the first of `name-2`, `name-3`, ... that holds no finished run."""
    candidates = (name if n == 1 else f"{name}-{n}" for n in itertools.count(1))
    return next(folder for folder in candidates if not any(Path(folder).glob("model_*.pth")))
