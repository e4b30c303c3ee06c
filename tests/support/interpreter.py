"""Changes to Triton's interpreter, for the tests alone. Import this only where there is no GPU."""

import dataclasses
import functools
import inspect
import random
import threading
import time

import triton.language as tl  # noqa: F401 (the interpreter looks for it beside each kernel)
from triton.runtime import interpreter


def speed_up():
    """Halve its time. It would patch the language anew for each call within a kernel, and check sums for overflow."""
    first_call, called = interpreter.InterpretedFunction.__call__, set()

    def call(function, *arguments, **named):
        if function.fn in called:
            return function.rewrite()(*arguments, **named)
        called.add(function.fn)
        return first_call(function, *arguments, **named)

    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    interpreter.InterpretedFunction.__call__ = call


def run_side_by_side(monkeypatch, *kernels):
    """Give each program of these kernels a thread, and delay their stores at random, as a GPU might."""
    builder, own, chance = interpreter.interpreter_builder, threading.local(), random.Random(0)
    program_id, store, atomic = builder.create_get_program_id, builder.create_masked_store, builder.create_atomic_rmw

    def own_id(axis):
        handle = program_id(axis)
        handle.data[0] = getattr(own, "program", handle.data[0])
        return handle

    def late_store(*arguments):
        time.sleep(chance.choice([0] * 9 + [0.02]))
        return store(*arguments)

    def patient_atomic(*arguments):
        if time.monotonic() > own.deadline:  # only so that a deadlock ends the test
            raise TimeoutError("a program waits for ever")
        time.sleep(0.002)
        return atomic(*arguments)

    def in_threads(body):
        threads, errors = [], []

        def work(program, arguments):
            own.program, own.deadline = program, time.monotonic() + 120
            try:
                body(**arguments)
            except Exception as error:
                errors.append(error)

        @functools.wraps(body)
        def start(**arguments):
            threads.append(threading.Thread(target=work, args=(builder.grid_idx[0], arguments)))
            threads[-1].start()
            if len(threads) == builder.grid_dim[0]:
                while threads:
                    threads.pop().join()
                assert errors == []

        start.__signature__ = inspect.signature(body)
        return start

    monkeypatch.setattr(builder, "create_get_program_id", own_id)
    monkeypatch.setattr(builder, "create_masked_store", late_store)
    monkeypatch.setattr(builder, "create_atomic_rmw", patient_atomic)
    for kernel in kernels:
        monkeypatch.setitem(kernel.rewritten_fn, kernel.fn, in_threads(kernel.rewrite()))
