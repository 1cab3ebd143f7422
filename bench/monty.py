"""The driver for Monty: a new session for each run, from a pool of two warm workers."""

import json
import sys
import time

from pydantic_monty import Monty

with Monty(pre_warm=2) as pool:
    for line in sys.stdin:
        request, values = json.loads(line), []
        began = time.perf_counter()
        for _ in range(request["repeat"]):
            with pool.checkout() as session:
                values.append(session.feed_run(request["script"], external_lookup={"echo": lambda given: given}))
                ms = (time.perf_counter() - began) * 1000
        print(json.dumps({"ms": ms, "values": values}), flush=True)
