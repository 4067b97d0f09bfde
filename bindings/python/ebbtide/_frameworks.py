"""What must be done for each framework, so that a trial behaves as the caller would. None is imported here."""

import os
import pickle
import random
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any

# Importing these runs no operation and starts no thread that a forked child would miss.
_SAFE_TO_FORK = frozenset({"jax", "keras", "numpy", "pandas", "scipy", "sklearn", "tensorflow", "torch"})

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")


_SHARED_TENSOR_BYTES = 1 << 20


def imported(*more: str) -> list[str]:
    """The caller's modules that the zygote should import, from those packages and any `more`."""
    safe = _SAFE_TO_FORK.union(more)
    names = [name for name in list(sys.modules) if name.count(".") < 2 and not name.endswith("__main__")]
    return [name for name in names if name.partition(".")[0] in safe]


def settings() -> list[Callable[[], Any]]:
    """Calls that repeat the caller's global settings."""
    calls: list[Callable[[], Any]] = []
    if keras := sys.modules.get("keras"):
        config = keras.config
        calls += [
            partial(config.set_floatx, config.floatx()),
            partial(config.set_epsilon, config.epsilon()),
            partial(config.set_image_data_format, config.image_data_format()),
            partial(config.set_dtype_policy, config.dtype_policy().name),
            partial(_register_with_keras, dict(keras.saving.get_custom_objects())),
        ]
    if tensorflow := sys.modules.get("tensorflow"):
        calls.append(partial(_run_eagerly, tensorflow.config.functions_run_eagerly()))
    if torch := sys.modules.get("torch"):
        calls.append(partial(torch.set_default_dtype, torch.get_default_dtype()))
    return calls


def _register_with_keras(objects: dict[str, Any]) -> None:
    import keras

    for name, value in objects.items():
        package, _, short = name.rpartition(">")
        if package:
            keras.saving.register_keras_serializable(package, short)(value)
        keras.saving.get_custom_objects()[name] = value


def _run_eagerly(eagerly: bool) -> None:
    if eagerly:
        import tensorflow

        tensorflow.config.run_functions_eagerly(True)


def reseed(seed: int) -> None:
    """Forked children would otherwise all draw the same numbers."""
    random.seed(seed)  # Keras draws its seeds from here
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    if tensorflow := sys.modules.get("tensorflow"):
        tensorflow.random.set_seed(seed)


def use_threads(count: int) -> None:
    """Changes the share of the cores that the zygote started with."""
    if os.environ.get(_THREAD_VARIABLES[0]) == str(count):
        return
    import threadpoolctl

    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(count)))
    threadpoolctl.threadpool_limits(count)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)


def reduce(value: Any) -> Any:
    """A reduction for what plain pickle would get wrong, or None."""
    for module, name in (("random", "_inst"), ("numpy.random.mtrand", "_rand")):
        # `from random import gauss` brings the global generator along, and a copy would escape reseeding.
        if value is getattr(sys.modules.get(module), name, None):
            return getattr, (sys.modules[module], name)
    return _reduce_dataset(value) or _reduce_tensor(value) or _reduce_layer(value)


def _reduce_tensor(value: Any) -> Any:
    """PyTorch would copy a tensor into the pickle."""
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not getattr(torch, "Tensor", None) or vars(value):
        return None
    try:
        array = value.numpy()
    except (TypeError, RuntimeError):  # on a GPU, sparse, in need of a gradient, or of a type that numpy lacks
        return None
    return (torch.from_numpy, (array,)) if array.nbytes >= _SHARED_TENSOR_BYTES else None


def _reduce_layer(value: Any) -> Any:
    """Keras saves a model's custom parts by name, and would not find those that are not registered."""
    if not _is_layer(value):
        return None
    parts = [*value._flatten_layers(), getattr(value, "_compile_metrics", None)]
    parts += [part for holder in parts for part in getattr(holder, "__dict__", {}).values()]
    for _ in range(2):  # losses and metrics may be lists, for each output
        parts = [item for part in parts for item in _items(part)]
    functions = [(part.__globals__.get("__name__"), part) for part in parts if isinstance(part, types.FunctionType)]
    classes = [(type(part).__module__, type(part)) for part in parts if hasattr(type(part), "get_config")]
    custom = {
        kind.__name__: kind
        for module, kind in functions + classes
        if str(module).partition(".")[0] not in _SAFE_TO_FORK
    }
    rebuild, arguments, *state = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    return _rebuild_layer, (custom, rebuild, arguments), *state


def _items(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple) else [value]


def _rebuild_layer(custom: dict[str, Any], rebuild: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    import keras

    with keras.saving.custom_object_scope(custom):
        return rebuild(*arguments)


def travels_whole(value: Any) -> bool:
    """Whether its framework saves it, so that its attributes are not what fails to pickle."""
    return _is_dataset(value) or _is_layer(value)


def _is_layer(value: Any) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("keras"), "Layer", ()))


def _is_dataset(value: Any) -> bool:
    data = getattr(sys.modules.get("tensorflow"), "data", None)
    return data is not None and issubclass(type(value), data.Dataset)


def _reduce_dataset(value: Any) -> Any:
    """A `tf.data.Dataset` travels as its graph."""
    if not _is_dataset(value):
        return None
    graph = value._as_serialized_graph(strip_device_assignment=True).numpy()
    definition = sys.modules["tensorflow"].compat.v1.GraphDef.FromString(graph)
    nodes = [*definition.node, *(node for function in definition.library.function for node in function.node_def)]
    if any("PyFunc" in node.op for node in nodes):
        raise pickle.PicklingError("it calls back into Python, as from_generator and py_function do")
    return _dataset_from_graph, (pickle.PickleBuffer(graph), value.element_spec)


def _dataset_from_graph(graph: Any, element_spec: Any) -> Any:
    import tensorflow

    variant = tensorflow.raw_ops.DatasetFromGraph(graph_def=bytes(graph))
    return tensorflow.data.experimental.from_variant(variant, element_spec)
