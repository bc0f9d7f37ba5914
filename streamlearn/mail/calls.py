"""Kernels that take and return `bytes`, and are cheap to call from Python.

numba finds out the type of each argument in each call, and counts references to its buffer. For a
short mail that costs more than the scanning. Here the types are fixed, and the bytes are borrowed.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import ArrayModel, OpaqueModel
from numba.extending import NativeValue, box, register_model, unbox

from streamlearn.jit import Kernel, kernel
from streamlearn.mail.vectors import Bytes, intrinsic


class _BytesType(types.Bytes):  # type: ignore[misc]
    """`bytes` inside a kernel. numba lays it out as it does an array."""


class _ObjectType(types.Opaque):  # type: ignore[misc]
    """A Python object that a kernel has made, and returns as it is."""


_BYTES = _BytesType(types.uint8, 1, "C", readonly=True, name="borrowed_bytes")
_ARRAY, _OBJECT = types.Array(types.uint8, 1, "C"), _ObjectType("made_object")
_TYPES = {bytes: _BYTES, int: types.int64, bool: types.boolean}
register_model(_BytesType)(ArrayModel)
register_model(_ObjectType)(OpaqueModel)
box(_ObjectType)(lambda kind, value, boxing: value)


def bytes_kernel(function: Kernel) -> Kernel:
    """Compile a `kernel` whose parameters are all annotated as bytes, int or bool."""
    code, compiled = function.__code__, cast(Any, kernel(function))
    names = code.co_varnames[: code.co_argcount]
    signature = tuple(_TYPES[function.__annotations__[name]] for name in names)

    def first_call(*arguments: Any) -> Any:
        # From now on the machine code is called with no Python frame between.
        call.__setstate__((compiled.compile(signature), (), {}, vars(call)))
        return call(*arguments)

    call: Any = update_wrapper(partial(first_call), function)
    call.dispatcher = compiled  # which owns the machine code, and must live as long as the call
    # Other kernels may call it too, and a constant argument must not compile it once more.
    call._numba_type_, template = types.Dispatcher(compiled), compiled.get_call_template
    compiled.get_call_template = lambda _, keywords: template(signature, keywords)
    return cast(Kernel, call)


def _borrow(context: Any, builder: Any, data: Any) -> tuple[Any, Any]:
    """An array over the Python object `data`, and whether that is bytes at all."""
    array = context.make_array(_ARRAY)(context, builder)
    address, length = array._get_ptr_by_name("data"), array._get_ptr_by_name("nitems")
    is_bytes = context.get_python_api(builder).bytes_as_string_and_size(data, address, length)
    array.parent, array.itemsize = data, array.itemsize.type(1)
    array.shape = cgutils.pack_array(builder, [array.nitems])
    array.strides = cgutils.pack_array(builder, [array.itemsize])
    return array._getvalue(), is_bytes


@unbox(_BytesType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, data: Any, unboxing: Any) -> Any:
    array, is_bytes = _borrow(unboxing.context, unboxing.builder, data)
    return NativeValue(array, is_error=unboxing.builder.not_(is_bytes))


def _relabel(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if context.enable_nrt:
        context.nrt.incref(builder, signature.args[0], arguments[0])
    return arguments[0]


def _as_bytes(_: Any, array: Any) -> Any:
    """A contiguous array of bytes as `bytes`. Its own `tobytes` would copy it once more."""
    assert (array.dtype, array.ndim, array.layout) == (types.uint8, 1, "C")
    return _BYTES(array), _relabel


def _as_array(_: Any, data: Any) -> Any:
    """`bytes` as an array, which must not be written to.

    `np.frombuffer` gives a read-only type, for which each helper would be compiled a second time.
    """
    assert (data.dtype, data.ndim, data.layout) == (types.uint8, 1, "C")
    return _ARRAY(data), _relabel


def _new_bytes(_: Any, size: Any) -> Any:
    """An array over a new Python `bytes`, which the kernel must fill and return by `finished`.

    That spares a long result the copy that returning `as_bytes` makes.
    """

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        data = python.bytes_from_string_and_size(python.cstring(None), arguments[0])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, data)):
            context.call_conv.return_exc(builder)  # Python has set a MemoryError
        return _borrow(context, builder, data)[0]

    return _ARRAY(types.int64), write


def _finished(_: Any, array: Any, length: Any) -> Any:
    """The Python object under an array from `new_bytes`, cut to `length`."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        made = context.make_array(_ARRAY)(context, builder, arguments[0]).parent
        place = cgutils.alloca_once_value(builder, made)
        kind = ir.FunctionType(ir.IntType(32), [place.type, arguments[1].type])
        resize = cgutils.get_or_insert_function(builder.module, kind, "_PyBytes_Resize")
        builder.call(resize, [place, arguments[1]])
        return builder.load(place)

    return _OBJECT(_ARRAY, types.int64), write


as_bytes: Callable[[Bytes], bytes] = intrinsic(_as_bytes)
as_array: Callable[[bytes | Bytes], Bytes] = intrinsic(_as_array)
new_bytes: Callable[[int], Bytes] = intrinsic(_new_bytes)
finished: Callable[[Bytes, int], bytes] = intrinsic(_finished)
