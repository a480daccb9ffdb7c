"""The C API through ctypes: its prototypes, its failures, and tensors to and from NumPy."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _runner
from ._runner import Tensor

# A result, a colon, and the arguments: a pointer, a string, a whorl_value or an int64, an int32, a double.
_KINDS = {"p": ctypes.c_void_p, "s": ctypes.c_char_p, "v": ctypes.c_int64, "i": ctypes.c_int32, "d": ctypes.c_double}
_PROTOTYPES = """
    version s:  status_code i:p  status_message s:p  status_free :p  text_free :p  type_name s:i
    list_ops p:p  op_attr_kind s:ss
    tensor_create p:iippp  tensor_create_strings p:ipppp  tensor_type i:p  tensor_rank i:p  tensor_size v:pi
    tensor_count v:p  tensor_real d:pv  tensor_string p:pvp
    graph_create p:  graph_load p:sssp  graph_free :p  graph_use_signature p:ps  graph_list p:pip
    graph_tensor_type p:pspppi  graph_describe p:pipip  graph_convert p:pipip  graph_save p:ps  graph_status p:p
    session_create p:p  session_free :p  session_start p:p  session_save p:ps  session_freeze p:pipip
    session_set_native :pi  session_set_threads :pi  session_set_time_limit :pd  session_set_memory_limit :pv
    session_read_variable p:psp  session_assign_variable p:psp
    step_create p:p  step_fetch i:ps  step_target :ps  step_watch :ps  step_set_check_numerics :pi
    at p:psi  placeholder v:psiip  constant v:pp  name v:pvs  output v:pvi  output_count i:pv
    value_type i:pv  value_rank i:pv  value_size v:pvi  print v:pspi  block_begin :p  block_end v:ps
    op v:psspi  attr_int :psv  attr_float :psd  attr_bool :psi  attr_type :psi  attr_string :pss
    attr_shape :psip  attr_tensor :psp  attr_list :ps
    loop_begin :pspi  loop_while :pv  for_begin v:psvpi  loop_end v:ppi  scan_begin v:pspipi  scan_end v:ppipi
    if_begin :psv  else :ppi  if_end v:ppi  case_begin :psv  case_next :ppi  case_end v:ppi
    function_begin :ps  parameter v:piip  function_end :ppi  function_gradient :pss  call v:pspi
    call_model :ppppipip  gradients :pppipiip  tangents :ppippip  jacobians :ppipiip  vmaps :ppippip
    checkpointed_gradients :pppipiip
    root_begin :pspi  root_end v:ppidi  fixed_point_begin :pspi  fixed_point_end v:ppidi
    step_free :p  step_feed :psp  step_result p:pi  step_run_each p:ppppp  tensor_copy p:pp
    data_create p:v  data_free :p  data_add :psp  data_map :pss  training_create p:  training_free :p
    training_set_optimizer :psd  training_add_variable :ps  training_set_epochs :pv  training_set_shuffle :pv
    training_set_validation :pd  training_set_checkpoint :psdi  training_set_log :ps  training_run p:ppppp
    cluster_join p:p  cluster_free :p  session_set_cluster :pp  graph_communicates i:p
    signature_create p:ps  signature_free :p  signature_input :pss  signature_output :pss  session_export p:pspi
""".split()  # noqa: SIM905

c = ctypes.CDLL(_runner.__file__)
for _name, _prototype in zip(_PROTOTYPES[::2], _PROTOTYPES[1::2], strict=True):
    _function = getattr(c, f"whorl_{_name}")
    _result, _arguments = _prototype.split(":")
    _function.restype, _function.argtypes = _KINDS.get(_result), [_KINDS[kind] for kind in _arguments]

UNKNOWN = -1
STRING, BFLOAT16 = 7, 14
Shape = tuple[int | None, ...]

# Strings are arrays of `bytes` objects.
DTYPES: dict[int, np.dtype[Any]] = {STRING: np.dtype(object)} | {
    number: np.dtype(c.whorl_type_name(number).decode()) for number in (1, 2, 3, 4, 5, 6, 8, 9, 10, 17, 18, 19, 22, 23)
}
_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}


class Error(Exception):
    """A failure of the library. `code` is one of the WHORL_* codes, which are TensorFlow's."""

    def __init__(self, message: str, code: int = 3) -> None:
        super().__init__(message)
        self.code = code


def check(status: int | None) -> None:
    if status:
        error = Error(c.whorl_status_message(status).decode(errors="replace"), c.whorl_status_code(status))
        c.whorl_status_free(status)
        raise error


def receive(function: Any, *arguments: object) -> int:
    """Calls a function whose last argument receives an object, and gives that object's address."""
    result = ctypes.c_void_p()
    check(function(*arguments, ctypes.byref(result)))
    return result.value or 0


def receive_text(function: Any, *arguments: object) -> str:
    address = receive(function, *arguments)
    text = ctypes.string_at(address).decode(errors="replace")
    c.whorl_text_free(address)
    return text


def receive_array(function: Any, *arguments: object) -> Any:
    return _runner.as_numpy(Tensor(receive(function, *arguments)))


def integers(values: Iterable[int | None]) -> Any:
    items = [UNKNOWN if value is None else value for value in values]
    return (ctypes.c_int64 * len(items))(*items)


def texts(values: Iterable[str | bytes]) -> Any:
    items = [value.encode() if isinstance(value, str) else value for value in values]
    return (ctypes.c_char_p * len(items))(*items)


def path_of(path: str | os.PathLike[str] | None) -> bytes | None:
    return None if path is None else os.fsencode(path)


def type_number(dtype: Any) -> int:
    """Takes whatever NumPy takes for a type, and "bfloat16"."""
    if isinstance(dtype, str) and dtype == "bfloat16":
        return BFLOAT16
    dtype = np.dtype(dtype)
    if dtype.kind in "SU":
        return STRING
    if dtype.newbyteorder("=") not in _NUMBERS:
        raise TypeError(f"Whorl has no type {dtype}")
    return _NUMBERS[dtype.newbyteorder("=")]


def as_array(value: object) -> np.ndarray[Any, Any]:
    """In the layout that the library reads, which takes a copy only if `value` lacks it."""
    array = np.asarray(value)
    if array.dtype.kind in "SU" and not isinstance(value, np.ndarray):
        array = np.asarray(value, object)  # NumPy's own strings drop trailing NULs.
    return np.require(array, DTYPES[type_number(array.dtype)], ["C", "A"])


def to_tensor(value: object) -> Tensor:
    """A copy."""
    array = as_array(value)
    number, sizes = type_number(array.dtype), integers(array.shape)
    if number != STRING:
        return Tensor(receive(c.whorl_tensor_create, number, array.ndim, sizes, array.ctypes.data))
    items = [item.encode() if isinstance(item, str) else item for item in array.flat]
    for item in items:
        if not isinstance(item, bytes):
            raise TypeError(f"an array must hold numbers or strings, not a {type(item).__name__}")
    return Tensor(receive(c.whorl_tensor_create_strings, array.ndim, sizes, texts(items), integers(map(len, items))))


def _convert(tensor: Tensor) -> Any:
    """Copies what NumPy cannot show as it is: strings, and bfloat16, which becomes float32."""
    address = int(tensor)
    number, count = c.whorl_tensor_type(address), c.whorl_tensor_count(address)
    if number not in (STRING, BFLOAT16):
        raise TypeError(f"NumPy cannot hold a value of type {c.whorl_type_name(number).decode()}")
    array = np.empty(count, object if number == STRING else np.float32)
    length = ctypes.c_int64()
    for i in range(count):
        start = c.whorl_tensor_string(address, i, ctypes.byref(length))
        array[i] = ctypes.string_at(start, length.value) if number == STRING else c.whorl_tensor_real(address, i)
    return array.reshape([c.whorl_tensor_size(address, axis) for axis in range(c.whorl_tensor_rank(address))])[()]


_runner.configure(np.ndarray, {n: (t, t.itemsize) for n, t in DTYPES.items() if n != STRING}, _convert, check)
