"""Kernels that are called with no dispatch still check their arguments and leak nothing."""

import gc
import sys
import tracemalloc

import pytest

from streamlearn.mail.mime.storage import as_sent, may_be_quoted
from streamlearn.mail.mime.transfer import decode_quoted_printable


@pytest.mark.parametrize("wrong", ["text", bytearray(b"x"), None, 7])
def test_anything_but_bytes_is_refused(wrong):
    with pytest.raises(TypeError):
        may_be_quoted(wrong)


@pytest.mark.parametrize("call", [as_sent, decode_quoted_printable])
def test_neither_the_argument_nor_the_result_is_kept(call):
    mail = b"line\r\n" * 10_000
    call(mail)
    references = sys.getrefcount(mail)
    tracemalloc.start()
    for _ in range(50):
        call(mail)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < len(mail)
    assert sys.getrefcount(mail) == references


@pytest.mark.parametrize("mail", [b"\n\r", b"\r\n\r\r", b"\r"])
def test_a_result_of_one_byte_leaves_python_s_shared_bytes_alone(mail):
    assert as_sent(mail) == b"\n"
    assert [bytes([code])[0] for code in b"\r\n"] == [13, 10]


def test_a_kernel_that_python_has_called_can_still_be_compiled_into_another():
    may_be_quoted(b"")
    gc.collect()
    assert may_be_quoted._numba_type_.dispatcher.signatures
