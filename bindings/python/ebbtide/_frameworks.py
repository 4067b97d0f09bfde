"""What must be done for each framework, so that a trial behaves as the caller would. None is imported here."""

import os
import pickle
import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

# Importing these runs no operation and starts no thread that a forked child would miss.
_SAFE_TO_FORK = frozenset({"jax", "keras", "numpy", "pandas", "scipy", "sklearn", "tensorflow", "torch"})

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")


def imported() -> list[str]:
    """The caller's modules that the zygote should import."""
    names = [name for name in list(sys.modules) if name.count(".") < 2 and not name.endswith("__main__")]
    ours = [name for name in names if name == "ebbtide._linear"]
    return [name for name in names if name.partition(".")[0] in _SAFE_TO_FORK] + ours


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


def is_dataset(value: Any) -> bool:
    data = getattr(sys.modules.get("tensorflow"), "data", None)
    return data is not None and issubclass(type(value), data.Dataset)


def reduce_dataset(value: Any) -> Any:
    """A `tf.data.Dataset` travels as its graph. Returns None for anything else."""
    if not is_dataset(value):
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
