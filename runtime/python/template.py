"""Forks a worker for each request of the host's, as `src/worker/template.rs` does. It never sees a script.

It runs in a worker's jail, widened by the few system calls below. Each fork takes those away before it is ready.
"""

from __future__ import annotations

import _socket
import ctypes
import gc
import json
import os
from typing import Any

PR_SET_PDEATHSIG = 1
PR_SET_NAME = 15
SIGKILL = 9
SECCOMP_SET_MODE_FILTER = 1
BPF_INSTRUCTION_BYTES = 8

# A `PyDLL` keeps the interpreter's lock during a call, so a fork has it too.
_syscall = ctypes.PyDLL(None).syscall
_syscall.restype = ctypes.c_long
_syscall.argtypes = [ctypes.c_long] * 6


class Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def fork_on_request(text: str) -> None:
    """Returns only in a fork, in its whole jail and with its channel as standard input. `text` is a `TemplatePlan`."""
    plan = json.loads(text)

    def call(name: str, *arguments: int) -> Any:
        return _syscall(plan["calls"][name], *arguments, *[0] * (5 - len(arguments)))

    instructions = bytes(plan.pop("filter"))
    seccomp_filter = Filter(len(instructions) // BPF_INSTRUCTION_BYTES, instructions)
    template_name, worker_name = (ctypes.create_string_buffer(name.encode()) for name in plan["names"])
    ready = bytes(plan["ready"])
    requests = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, 0)
    call("prctl", PR_SET_NAME, ctypes.addressof(template_name))
    # A fork's collector then leaves these objects, and so their pages, alone.
    gc.freeze()
    while True:
        _, received, _, _ = requests.recvmsg(1, _socket.CMSG_LEN(4))
        if not received:
            os._exit(0)
        channel = memoryview(received[0][2]).cast("i")[0]
        if call("clone", plan["clone_flags"]) == 0:
            break
        # If the fork failed, this is how the host finds out.
        os.close(channel)

    requests.detach()
    if call("dup3", channel, 0) != 0:
        os._exit(1)
    os.close(channel)
    os.write(0, os.getpid().to_bytes(4, "little"))
    results = [
        call("prctl", PR_SET_PDEATHSIG, SIGKILL),
        call("prctl", PR_SET_NAME, ctypes.addressof(worker_name)),
        # The same rules again, which part it from the template and from the other forks.
        call("landlock_restrict_self", plan["ruleset"]),
        call("seccomp", SECCOMP_SET_MODE_FILTER, 0, ctypes.addressof(seccomp_filter)),
    ]
    if any(results):
        os._exit(1)
    os.close(plan["ruleset"])
    os.write(0, ready)
