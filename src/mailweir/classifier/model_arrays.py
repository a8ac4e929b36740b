"""A model file's contents as numpy's arrays."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mailweir.classifier.model_file import Heading, Stored, damaged, map_model, write_file

Arrays = dict[str, NDArray[Any]]


def write_model(file: BinaryIO, heading: Heading, arrays: Arrays) -> None:
    stored = {}
    for name, array in arrays.items():
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        stored[name] = Stored(array.dtype.str, array.shape, array.reshape(-1).view(np.uint8).data)
    write_file(file, heading, stored)


def read_model(path: Path, verify: bool = False) -> tuple[Heading, Arrays]:
    heading, stored = map_model(path, verify)
    try:
        return heading, {
            name: np.frombuffer(each.data, each.kind).reshape(each.shape)
            for name, each in stored.items()
        }
    except (ValueError, TypeError, SyntaxError):
        raise damaged(path) from None
